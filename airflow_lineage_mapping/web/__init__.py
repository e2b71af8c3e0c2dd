"""The HTTP faces: the page, the API, and the hub that serves them."""
