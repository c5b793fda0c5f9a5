// It is asked again whenever the last token has expired.
async function token() {
  const response = await fetch("/rollcall-token");
  if (!response.ok) throw new Error(`/rollcall-token answered ${response.status}.`);
  return response.text();
}

const fleet = document.querySelector("rollcall-fleet");
const summary = document.querySelector("rollcall-status");
const latest = document.querySelector("output");

if (fleet && summary && latest) {
  fleet.token = summary.token = token;
  fleet.addEventListener("rollcall-change", ({ detail }) => {
    latest.textContent = `${detail.worker.authority} is ${detail.event.status}`;
  });
}
