import "graphiql/style.css";
import "./playground.css";
import { createGraphiQLFetcher, type Fetcher } from "@graphiql/toolkit";
import { GraphiQL } from "graphiql";
import { type DocumentNode, getOperationAST, parse, separateOperations } from "graphql";
import { useEffect, useMemo, useState } from "react";
import { createRoot } from "react-dom/client";
import { onReturn, savedToken, saveToken } from "./token.ts";
import { watch } from "./watch.ts";

const url = new URL("graphql", location.href).href;

/** Its subscriptions stop when the signal aborts. */
function newFetcher(token: string, signal: AbortSignal): Fetcher {
  const headers: Record<string, string> = token ? { Authorization: `Bearer ${token}` } : {};
  const send = createGraphiQLFetcher({ url, headers, enableIncrementalDelivery: false });
  return (params, options) => {
    const documentAST = parseIfValid(params.query);
    // For a moment after an edit or a change of tab, GraphiQL still names the previous operation.
    const operation = documentAST && (getOperationAST(documentAST) ?? getOperationAST(documentAST, params.operationName));
    const operationName = operation ? operation.name?.value : params.operationName;
    if (!documentAST || operation?.operation !== "subscription") return send({ ...params, operationName }, { ...options, documentAST });
    const document = separateOperations(documentAST)[operationName ?? ""]!;
    const typed: string | undefined = options?.headers?.Authorization;
    return watch({ endpoint: url, token: typed?.replace(/^\S+ /, "") ?? token, document, variables: params.variables }, signal);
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
  // `ended` counts the tokens that were given up. As GraphiQL's key, it clears what they have read.
  const [{ token, ended }, setAccess] = useState({ token: savedToken(), ended: 0 });
  const [draft, setDraft] = useState(token);
  const ending = useMemo(() => new AbortController(), [token]);
  // A new fetcher makes GraphiQL ask for the schema again.
  const fetcher = useMemo(() => newFetcher(token, ending.signal), [token, ending]);
  useEffect(() => () => ending.abort(), [ending]);
  useEffect(() => onReturn(use), []);

  function use(next: string) {
    saveToken(next);
    setDraft(next);
    setAccess((last) => ({ token: next, ended: last.ended + Number(last.token !== "" && last.token !== next) }));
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
          value={draft}
          onChange={(event) => setDraft(event.currentTarget.value)}
          onBlur={() => draft.trim() !== token && use(draft.trim())}
          onKeyDown={(event) => event.key === "Enter" && use(draft.trim())}
        />
        {token && <button type="button" onClick={() => use("")}>Forget token</button>}
      </header>
      <main>
        <GraphiQL key={ended} fetcher={fetcher} defaultTabs={tabs} defaultEditorToolsVisibility={false} />
      </main>
    </>
  );
}

const tabs = await (await fetch("assets/tabs.json")).json();
createRoot(document.getElementById("playground")!).render(<Playground tabs={tabs} />);
