import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { composeServices } from "@theguild/federation-composition";
import {
  buildClientSchema, buildSchema, getIntrospectionQuery, type GraphQLSchema, type IntrospectionQuery, parse, printSchema, validate,
} from "graphql";
import { auditServer } from "graphql-http";
import { createClient } from "graphql-sse";
import * as operations from "../src/client/operations.ts";
import { readToken, Rig } from "./support/rig.ts";

const rig = new Rig();
let schema: GraphQLSchema;

before(async () => {
  await rig.prepare();
  await rig.start();
  schema = buildClientSchema(await rig.graphql<IntrospectionQuery>(getIntrospectionQuery()));
});
after(() => rig.close());

test("every operation of the components and of the playground is valid", async () => {
  const folder = new URL("../../tabs/", import.meta.url);
  const tabs = await Promise.all((await readdir(folder)).map((name) => readFile(new URL(name, folder), "utf8")));
  for (const document of [...Object.values(operations), ...tabs]) {
    assert.deepEqual(validate(schema, parse(document)).map(String), [], document);
  }
});

test("Relay's compiler accepts the schema, with pagination and refetching", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "rollcall-relay-"));
  t.after(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "schema.graphql"), printSchema(schema));
  await writeFile(join(folder, "relay.config.json"), JSON.stringify({ src: ".", schema: "schema.graphql", language: "typescript" }));
  await writeFile(join(folder, "Fleet.ts"), `
    graphql\`fragment Fleet_worker on Worker @refetchable(queryName: "FleetWorkerQuery") { authority status }\`;
    graphql\`fragment Fleet_list on Query @refetchable(queryName: "FleetPageQuery")
      @argumentDefinitions(first: { type: "Int" }, after: { type: "String" }) {
      workers(first: $first, after: $after) @connection(key: "Fleet_workers") { count edges { node { ...Fleet_worker } } }
    }\`;
    graphql\`subscription FleetSubscription { workerStatusChanged { worker { ...Fleet_worker } } }\`;`);
  await promisify(execFile)(createRequire(import.meta.url)("relay-compiler"), [], { cwd: folder, env: { ...process.env, FORCE_NO_WATCHMAN: "1" } });
  assert.deepEqual((await readdir(join(folder, "__generated__"))).map((name) => name.split(".")[0]).sort(), [
    "FleetPageQuery", "FleetSubscription", "FleetWorkerQuery", "Fleet_list", "Fleet_worker",
  ]);
});

test("the subgraph composes with one that has Backend.AI's shared types", async () => {
  const { _service } = await rig.graphql<{ _service: { sdl: string } }>("{ _service { sdl } }");
  const manager = `
    extend schema @link(url: "https://specs.apollo.dev/federation/v2.3", import: ["@key", "@shareable"])
    scalar DateTime
    interface Node { id: ID! }
    type PageInfo @shareable { hasNextPage: Boolean!, hasPreviousPage: Boolean!, startCursor: String, endCursor: String }
    input StringFilter { contains: String, equals: String }
    enum OrderDirection { ASC DESC }
    type Agent implements Node @key(fields: "id") { id: ID!, createdAt: DateTime }
    type AgentConnection { nodes: [Agent!]!, pageInfo: PageInfo! }
    type Query { node(id: ID!): Node, agents(name: StringFilter, direction: OrderDirection): AgentConnection! }`;
  const result = composeServices([
    { name: "manager", typeDefs: parse(manager) },
    { name: "rollcall", typeDefs: parse(_service.sdl) },
  ]);
  if (result.errors) assert.fail(result.errors.join("\n"));
  const composed = buildSchema(result.publicSdl);
  for (const document of ["{ agents { nodes { id } } workers { pageInfo { endCursor } } }", operations.Changes]) {
    assert.deepEqual(validate(composed, parse(document)).map(String), []);
  }
});

test("the graphql-sse client subscribes and resumes from a cursor", async (t) => {
  const { workers } = await rig.graphql<{ workers: { eventCursor: string } }>("{ workers { eventCursor } }");
  await rig.announce({ authority: "streamed" });
  const client = createClient({ url: `${rig.url}/graphql`, headers: { "X-BackendAI-Token": readToken }, retryAttempts: 0 });
  t.after(() => client.dispose());
  const stream = client.iterate({
    query: "subscription ($after: String) { workerStatusChanged(after: $after) { status worker { authority } } }",
    variables: { after: workers.eventCursor },
  });
  const change = (status: string) => ({ data: { workerStatusChanged: { status, worker: { authority: "streamed" } } } });
  assert.deepEqual((await stream.next()).value, change("ALIVE"));
  await rig.vanish("streamed");
  assert.deepEqual((await stream.next()).value, change("LOST"));
  await stream.return?.();
});

test("the graphql-http audit finds nothing that a server must or should do", async () => {
  const fetchFn = (url: string, init: RequestInit = {}) => fetch(url, { ...init, headers: { ...init.headers, Authorization: readToken } });
  const results = await auditServer({ url: `${rig.url}/graphql`, fetchFn });
  assert.ok(results.length > 50);
  assert.deepEqual(results.flatMap((result) => result.status === "warn" || result.status === "error" ? [`${result.name}: ${result.reason}`] : []), []);
});
