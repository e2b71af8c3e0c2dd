// Browsers refuse storage to some files and frames. What would be kept there is then forgotten.

export function withStorage(use) {
  try {
    return use();
  } catch {
    return null;
  }
}
