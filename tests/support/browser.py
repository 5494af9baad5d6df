"""What every page must be in a browser: closed, inert, and legible when narrow and without colour."""

MARKUP = (
    '<script>window.ran = 1</script><img src="planted.png" onerror="window.ran = 1">{{ 7 * 7 }}[red]\x1b[31m'
)

# Contrast goes by luminance alone, so it is what a grey print shows.
_LOOK = """() => {
  const faults = [], root = document.documentElement;
  const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3)
    .map(c => c / 255).map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, k) => sum + c * [0.2126, 0.7152, 0.0722][k], 0.05);
  const behind = node => {
    const colour = node ? getComputedStyle(node).backgroundColor : "rgb(255, 255, 255)";
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  if (window.ran || document.querySelector("script, img")) faults.push("markup");
  if (root.scrollWidth > root.clientWidth) faults.push("too wide");
  for (const node of document.querySelectorAll("body *:not(style)")) {
    if (![...node.childNodes].some(child => child.nodeType === 3 && child.data.trim())) continue;
    const style = getComputedStyle(node), matrix = node.getScreenCTM?.();
    const size = parseFloat(style.fontSize) * (matrix ? Math.hypot(matrix.a, matrix.b) : 1);
    const [a, b] = [style.color, behind(node)].map(luminance);
    if (size < 8) faults.push(`small: ${node.textContent} at ${size}`);
    if (Math.max(a / b, b / a) < 4.5) faults.push(`faint: ${node.textContent}`);
  }
  for (const legend of document.querySelectorAll("g[id^=legend]")) {
    const marks = [...legend.querySelectorAll("use")].map(mark => legend.ownerSVGElement
      .querySelector(mark.getAttribute("xlink:href")).getAttribute("d"));
    const names = legend.querySelectorAll("text").length;
    if (names > 1 && new Set(marks).size < names) faults.push("series differ by colour alone");
  }
  return faults;
}"""


def faults(page, path):
    found = []
    page.on("request", lambda request: found.append(f"request: {request.url}"))
    page.on("console", lambda message: found.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: found.append(f"error: {error}"))
    page.goto(path.as_uri())
    found += page.evaluate(_LOOK)
    return [fault for fault in found if fault != f"request: {path.as_uri()}"]
