import "graphiql/style.css";
import "./playground.css";
import { createGraphiQLFetcher, type Fetcher } from "@graphiql/toolkit";
import { GraphiQL } from "graphiql";
import { type DocumentNode, getOperationAST, parse } from "graphql";
import { useMemo, useState } from "react";
import { createRoot } from "react-dom/client";
import { savedToken, saveToken } from "./token.ts";

const url = new URL("graphql", location.href).href;

function newFetcher(token: string): Fetcher {
  const headers: Record<string, string> = token ? { Authorization: `Bearer ${token}` } : {};
  const subscriptionUrl = url.replace(/^http/, "ws");
  const send = createGraphiQLFetcher({ url, subscriptionUrl, headers, wsConnectionParams: headers, enableIncrementalDelivery: false });
  // For a moment after an edit or a change of tab, GraphiQL still names the previous operation.
  return (params, options) => {
    const documentAST = parseIfValid(params.query);
    const only = documentAST && getOperationAST(documentAST);
    return send({ ...params, operationName: only ? only.name?.value : params.operationName }, { ...options, documentAST });
  };
}

/** The server words a syntax error better. */
function parseIfValid(query: string): DocumentNode | undefined {
  try {
    return parse(query);
  } catch {
    return undefined;
  }
}

function Playground({ tabs }: { tabs: { query: string }[] }) {
  const [token, setToken] = useState(savedToken);
  // A new fetcher makes GraphiQL ask for the schema again.
  const fetcher = useMemo(() => newFetcher(token), [token]);

  function use(field: HTMLInputElement) {
    saveToken(field.value.trim());
    setToken(field.value.trim());
  }

  return (
    <>
      <header>
        <a href="./">rollcall</a>
        <h1>Playground</h1>
        <input
          type="password"
          aria-label="Token"
          placeholder="Token, if one is needed"
          autoComplete="off"
          defaultValue={token}
          onBlur={(event) => use(event.currentTarget)}
          onKeyDown={(event) => event.key === "Enter" && use(event.currentTarget)}
        />
      </header>
      <main>
        <GraphiQL fetcher={fetcher} defaultTabs={tabs} defaultEditorToolsVisibility={false} />
      </main>
    </>
  );
}

const tabs = await (await fetch("assets/tabs.json")).json();
createRoot(document.getElementById("playground")!).render(<Playground tabs={tabs} />);
