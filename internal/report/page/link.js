// The page's link to its streamer.

const pollEvery = 1000; // ms; the server samples no faster
const pollHiddenEvery = 10000; // ms; for the tab's title
const pollWait = 10000; // ms

// The token goes only in a header, and is kept only for as long as the tab.
function get(path, signal) {
  const token = sessionStorage.getItem("token");
  // A header's value is bytes, one to a character.
  const headers = token ? {Authorization: "Bearer " + String.fromCharCode(...new TextEncoder().encode(token))} : {};
  return fetch(path, {headers, signal}).catch(() => null);
}

const boardOf = async reply => reply?.ok && await reply.json().catch(() => null);

// follow calls show with the link's state, and with the board if a new one has come. The states are
// "live", "offline", "locked", "refused" and, for good, "ended". It returns a function that takes a token.
export function follow(show) {
  let timer, awaiting = false, ended = false;

  async function poll() {
    const reply = await get("board.json", AbortSignal.timeout(pollWait));
    const board = await boardOf(reply);
    clearTimeout(timer);
    if (ended) return;
    if (reply?.status === 401) {
      show(sessionStorage.getItem("token") ? "refused" : "locked");
      return sessionStorage.removeItem("token");
    }
    timer = setTimeout(poll, document.hidden ? pollHiddenEvery : pollEvery);
    if (!board) return show("offline");
    show("live", board);
    if (!board.service && !awaiting) awaitLast();
  }

  // The streamer of one job answers this as it exits. The receipt then stays, whatever comes to serve the port.
  async function awaitLast() {
    awaiting = true;
    const board = await boardOf(await get("last.json"));
    awaiting = false;
    if (!board) return;
    ended = true;
    show("ended", board);
  }

  document.onvisibilitychange = () => document.hidden || ended || poll();
  poll();
  return token => {
    sessionStorage.setItem("token", token);
    poll();
  };
}
