// SVG text neither wraps nor shortens itself, so it is measured here, in the fonts of graph.css.

const STYLES = { title: "600 13px", subtitle: "400 11px", row: "400 12px", type: "400 10.5px" };
const rulers = new Map();

export function textWidth(text, style) {
  if (!rulers.has(style)) {
    const ruler = new OffscreenCanvas(1, 1).getContext("2d");
    ruler.font = `${STYLES[style]} ${getComputedStyle(document.body).fontFamily}`;
    rulers.set(style, ruler);
  }
  return Math.ceil(rulers.get(style).measureText(text).width);
}

/** Cut from the middle, since names that look alike mostly differ at their ends. */
export function shorten(text, style, room) {
  const width = textWidth(text, style);
  if (width <= room) return text;
  const letters = [...text];
  for (let kept = Math.floor((letters.length * room) / width / 2); kept > 0; kept--) {
    const short = `${letters.slice(0, kept).join("")}…${letters.slice(-kept).join("")}`;
    if (textWidth(short, style) <= room) return short;
  }
  return "…";
}
