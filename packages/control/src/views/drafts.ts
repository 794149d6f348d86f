import { randomUUID } from "node:crypto";
import { type Batch, type Column, INTERNAL_PREFIX, type Source, type Table } from "@rowtide/core";
import { type Preview, type ViewDefinition, type ViewInput, type ViewShape, ViewSqlError } from "@rowtide/views";
import type { ViewCreateRequest, ViewInputRequest } from "../api-types.ts";
import { type Sealed, sourceOf } from "../catalog/connectors.ts";
import { findEndpoint } from "../catalog/endpoints.ts";
import { atField, invalidField, Refusal } from "../problems.ts";
import type { Services } from "../services.ts";
import { preparedViewsDatabase, VIEW_TYPE, viewsDatabaseOf } from "./connectors.ts";
import { findInputTable } from "./input-table.ts";
import { definitionOf, findFeedIds } from "./stored.ts";

type SourceRow = Sealed & { readonly id: string; readonly name: string };

export interface DraftOptions {
  /** The id of the view that this replaces. */
  readonly id?: string;
  /** Default: the store's. */
  findSource?(id: string): Promise<SourceRow> | SourceRow;
}

/** A view that can be kept, with each input under its exact name. */
export interface Draft {
  readonly view: ViewDefinition;
  readonly shape: ViewShape;
}

interface Discovery {
  readonly row: SourceRow;
  readonly source: Source;
  readonly tables: readonly Table[];
}

interface Resolved extends Pick<Discovery, "source"> {
  readonly input: ViewInput;
  readonly table: Table;
}

async function resolveInputs(
  services: Services,
  requests: readonly ViewInputRequest[],
  { findSource = (id) => findEndpoint(services.store, "source", id) }: DraftOptions,
): Promise<Resolved[]> {
  const discover = async (id: string): Promise<[string, Discovery]> => {
    const row = await findSource(id);
    const source = sourceOf(services, row);
    return [id, { row, source, tables: source.readsLog ? await source.discover() : [] }];
  };
  const discoveries = new Map(await Promise.all([...new Set(requests.map(({ sourceId }) => sourceId))].map(discover)));
  return requests.map((request, index) => {
    const { sourceId, as } = request;
    const discovery = discoveries.get(sourceId)!;
    try {
      const mirrors = viewsDatabaseOf(services).inputDestination(sourceId);
      const table = findInputTable(request, { ...discovery, name: discovery.row.name, mirrors });
      const isView = discovery.row.type === VIEW_TYPE;
      const input = { sourceId, isView, namespace: table.namespace, name: table.name, ...(as && { as }) };
      return { input, table, source: discovery.source };
    } catch (error) {
      throw atField(`inputs.${index}`, error);
    }
  });
}

function atPosition(sql: string, error: unknown): unknown {
  if (!(error instanceof ViewSqlError)) return error;
  const { code, message, hint, position } = error;
  const lines = sql.slice(0, position).split(/\r\n?|\n/);
  const refusal = new Refusal(400, code, message, hint, [{ path: ["sql"], message }]);
  refusal.place = { position, line: lines.length, column: [...lines.at(-1)!].length + 1 };
  return refusal;
}

/** Resolves the request's inputs, and puts a question about it to the views database. Nothing is saved. */
async function examine<Answer>(
  services: Services,
  { name, sql, primaryKey = [], inputs }: ViewCreateRequest,
  options: DraftOptions,
  ask: (definition: ViewDefinition, resolved: readonly Resolved[]) => Promise<Answer>,
): Promise<[ViewDefinition, Answer]> {
  if (name.startsWith(INTERNAL_PREFIX)) throw invalidField("name", `Only Rowtide's own start with ${INTERNAL_PREFIX}`);
  await preparedViewsDatabase(services);
  const resolved = await resolveInputs(services, inputs, options);
  const view = { id: options.id ?? randomUUID(), name, sql, primaryKey, inputs: resolved.map(({ input }) => input) };
  try {
    return [view, await ask(definitionOf(view, await findFeedIds(services.store)), resolved)];
  } catch (error) {
    throw atPosition(sql, error);
  }
}

export async function draftView(
  services: Services,
  request: ViewCreateRequest,
  options: DraftOptions = {},
): Promise<Draft> {
  const [view, shape] = await examine(services, request, options, (definition, resolved) =>
    viewsDatabaseOf(services).describe(definition, tablesOf(resolved)),
  );
  return { view, shape };
}

function tablesOf(resolved: readonly Resolved[]): Table[] {
  return resolved.map(({ table }) => table);
}

/** A source that has only a log has no rows to show before they are mirrored. */
async function* sample(
  { source, table }: Resolved,
  columns: readonly Column[],
  signal: AbortSignal,
): AsyncIterable<Batch> {
  if (source.replaysLog) return;
  const log = { info: () => {}, warn: () => {} };
  const session = await source.open({ connectionId: randomUUID(), ordinal: 1 }, { signal, log });
  try {
    const snapshot = await session.snapshot([table], { positioned: false });
    try {
      for (const present of snapshot.tables) yield* snapshot.read(present, columns);
    } finally {
      await snapshot.close();
    }
  } finally {
    await session.close();
  }
}

export async function previewView(
  services: Services,
  request: ViewCreateRequest,
  signal: AbortSignal,
): Promise<Preview> {
  const [, preview] = await examine(services, request, {}, async (definition, resolved) => {
    const find = (input: ViewInput): Resolved => resolved[definition.inputs.indexOf(input)]!;
    const shown = await viewsDatabaseOf(services).preview(definition, tablesOf(resolved), (input, columns) =>
      sample(find(input), columns, signal),
    );
    return { ...shown, sampled: shown.sampled.map((input) => find(input).input) };
  });
  return preview;
}
