// Needs React 19, and this in the page's HTML:
//   <script type="module" src="http://127.0.0.1:10200/embed/rollcall.js"></script>
import { useEffect, useState } from "react";

declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "rollcall-fleet": {
        token?: string | (() => Promise<string>);
        view?: string;
        "onrollcall-select"?: (event: CustomEvent<{ authority: string | null }>) => void;
      };
    }
  }
}

// Outside the component, because a new function counts as a new token.
async function token(): Promise<string> {
  const response = await fetch("/rollcall-token");
  if (!response.ok) throw new Error(`/rollcall-token answered ${response.status}.`);
  return response.text();
}

export function Proxies() {
  const [defined, setDefined] = useState(false);
  const [chosen, setChosen] = useState<string | null>(null);

  // React passes a function as a property only to an element that is already defined.
  useEffect(() => void customElements.whenDefined("rollcall-fleet").then(() => setDefined(true)), []);

  return (
    <section>
      <h1>{chosen ? `Proxy ${chosen}` : "Proxies"}</h1>
      {defined
        ? <rollcall-fleet token={token} view="sort=authority" onrollcall-select={(event) => setChosen(event.detail.authority)} />
        : <p>The fleet has not loaded. If this stays, check that the coordinator is running, and reload.</p>}
    </section>
  );
}
