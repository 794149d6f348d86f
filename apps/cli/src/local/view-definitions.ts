import { randomUUID } from "node:crypto";
import { findInputTable, type InputSource } from "@rowtide/control/api-schemas";
import { type RowtideError, shortHash, type Table } from "@rowtide/core";
import { parseSource } from "@rowtide/library/runs";
import { type ViewInput, ViewSqlError } from "@rowtide/views";
import type { YamlFile } from "../project/document.ts";
import { type Endpoint, keyOf } from "../project/project.ts";
import { isView, type View } from "../project/views.ts";
import type { FileViews } from "./pipelines.ts";
import type { KeptView, ViewsHome } from "./views-home.ts";

/**
 * Checks the views that are new or edited against their sources' tables, and only then makes them the home's. One that
 * is as it was is not checked again: if its input has changed, it is paused, and nothing else is.
 */
export async function defineViews(home: ViewsHome, { file, all, connectorOf }: FileViews): Promise<void> {
  const { ledger, database } = home;
  const defined = new Map<View, KeptView>();
  const discovered = new Map<Endpoint | View, InputSource>();

  function idOf(source: Endpoint | View): string {
    if (isView(source)) return defined.get(source)!.definition.id;
    ledger.sources[keyOf(source)] ??= randomUUID();
    return ledger.sources[keyOf(source)]!;
  }
  async function discover(entry: Endpoint | View): Promise<InputSource> {
    if (!discovered.has(entry)) {
      const source = isView(entry)
        ? home.sourceOf(defined.get(entry)!)
        : parseSource(entry.configuration, connectorOf(entry))(idOf(entry));
      const mirrors = database.inputDestination(idOf(entry));
      discovered.set(entry, { name: entry.name, source, tables: await source.discover(), mirrors });
    }
    return discovered.get(entry)!;
  }
  async function check(view: View, id: string): Promise<Omit<KeptView, "digest">> {
    const { name, sql, primaryKey, path } = view;
    const [inputs, layouts]: [ViewInput[], Table[]] = [[], []];
    for (const [index, input] of view.inputs.entries()) {
      const from = await discover(input.source);
      const table = placing(file, [...path, "inputs", String(index)], () => findInputTable(input, from));
      const { namespace, name } = table;
      inputs.push({ sourceId: idOf(input.source), isView: isView(input.source), namespace, name, as: input.as });
      layouts.push(table);
    }
    const definition = { id, name, sql, primaryKey: primaryKey?.length ? primaryKey : undefined, inputs };
    const shape = await database.describe(definition, layouts).catch((error: unknown) => {
      if (!(error instanceof ViewSqlError)) throw error;
      throw file.invalid([{ path: [...path, "sql"], message: error.message, position: error.position }], error.hint);
    });
    return { definition, shape };
  }

  for (const view of all) {
    const named = view.inputs.map(({ source, ...input }) => [idOf(source), input]);
    const digest = shortHash(JSON.stringify([view.name, view.sql, view.primaryKey, named]));
    const known = ledger.views[keyOf(view)];
    const id = known?.definition.id ?? randomUUID();
    defined.set(view, known?.digest === digest ? known : { digest, ...(await check(view, id)) });
  }
  for (const [view, kept] of defined) ledger.views[keyOf(view)] = kept;
  await home.keepOnly(all.map(keyOf));
}

function placing<Result>(file: YamlFile, path: string[], find: () => Result): Result {
  try {
    return find();
  } catch (error) {
    const { message, hint } = error as RowtideError;
    throw file.invalid([{ path, message }], hint);
  }
}
