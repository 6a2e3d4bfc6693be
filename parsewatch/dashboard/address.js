// The browser's half of address.py. Streamlit itself can only add to the history, never amend it.
export default function ({ data: { pins, run }, setTriggerValue }) {
  function note(changes) {
    const url = new URL(location);
    for (const [name, given] of Object.entries(changes)) {
      const values = [given].flat().filter(Boolean);
      if (values.length === 1) {
        url.searchParams.set(name, values[0]);
      } else {
        url.searchParams.delete(name);
        values.forEach((value) => url.searchParams.append(name, value));
      }
    }
    if (url.href === location.href) return;
    history.replaceState(null, "", url);
    setTriggerValue("noted", { changes, run });
  }

  function noteOpenedCalls({ target }) {
    if (!target.matches("details[data-call]")) return;
    const { call } = target.dataset;
    const opened = new URL(location).searchParams.getAll("call");
    if (!target.isConnected || target.open === opened.includes(call)) return; // it was drawn so
    note({ call: target.open ? [...opened, call] : opened.filter((each) => each !== call) });
  }

  // On a phone the sidebar covers the page, and Streamlit closes it only for its own navigation.
  function uncover({ target }) {
    if (target.closest(".st-key-navigation a") && matchMedia("(max-width: 767px)").matches) {
      document.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
    }
  }

  function startOfNextPage({ target }) {
    const list = target.closest("button")?.closest(".st-key-paged");
    if (list?.getBoundingClientRect().top < 0) list.scrollIntoView();
  }

  if (pins.length) note(Object.fromEntries(pins));
  // Streamlit runs this again after each run.
  window.parsewatchListeners?.abort();
  const { signal } = (window.parsewatchListeners = new AbortController());
  document.addEventListener("toggle", noteOpenedCalls, { capture: true, signal });
  document.addEventListener("click", uncover, { signal });
  document.addEventListener("click", startOfNextPage, { signal });
}
