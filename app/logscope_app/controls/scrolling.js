// The page's top is shown too, if the element fits on the first screen. Charts and fonts arrive
// late and move the element, so it is followed until the user takes over.
const USER_EVENTS = ["wheel", "touchstart", "pointerdown", "keydown"];

export default function ({ data, parentElement }) {
  if (parentElement.revealed === data.view) return;
  parentElement.revealed = data.view;
  parentElement.following?.abort();
  const following = (parentElement.following = new AbortController());
  const main = document.querySelector("[data-testid=stMain]");
  const resizes = new ResizeObserver(() => {
    const element = main.querySelector(data.selector);
    if (!element) return;
    main.scrollTop = 0;
    const { bottom, height } = element.getBoundingClientRect();
    if (bottom > innerHeight) element.scrollIntoView({ block: height > innerHeight ? "start" : "center" });
    if (data.focus) main.querySelector(data.focus)?.focus({ preventScroll: true });
  });
  resizes.observe(main.querySelector("[data-testid=stMainBlockContainer]"));
  following.signal.onabort = () => resizes.disconnect();
  for (const name of USER_EVENTS) addEventListener(name, () => following.abort(), { signal: following.signal });
}
