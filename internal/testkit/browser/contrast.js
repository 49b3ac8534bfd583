// Lists the visible texts whose contrast is under 4.5:1, by the formula of WCAG 2.
(() => {
  const pixel = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const linear = byte => byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4;
  function luminance(layers) {
    for (const colour of layers) {
      pixel.fillStyle = colour;
      pixel.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }
  const behind = e => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  function contrast(e) {
    const both = [luminance(behind(e)), luminance([getComputedStyle(e).color])];
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
  }
  const hasText = e => [...e.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim());
  return [...document.querySelectorAll("body *")]
    .filter(e => hasText(e) && e.checkVisibility() && contrast(e) < 4.5)
    .map(e => e.textContent).join(", ");
})()
