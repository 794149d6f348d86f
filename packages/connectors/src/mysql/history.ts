import type { Table, TableName } from "@rowtide/core";
import { dumpBinlog } from "./binlog/dump.ts";
import { EventType, parseGtid } from "./binlog/events.ts";
import { isBegin, isQuery, readStatement } from "./binlog/query.ts";
import { describeTables } from "./catalog.ts";
import type { Charsets } from "./charsets.ts";
import { type Definition, definitionsOf, fingerprintOf, withDefinitions } from "./layout.ts";
import { type Coordinates, compareCoordinates, endOfLog } from "./position.ts";
import type { Server } from "./server.ts";
import type { ColumnEdit, Ddl } from "./statements.ts";

/** The catalog, and all the DDL on the way to it. */
interface Outlook {
  readonly catalog: ReadonlyMap<string, Table>;
  readonly statements: readonly (Coordinates & { readonly ddl: Ddl })[];
}

export function concerns(server: Server, ddl: Ddl, table: TableName): boolean {
  if (ddl.database !== undefined) return server.fold(ddl.database) === server.fold(table.namespace);
  return ddl.tables.some((named) => server.keyOf(named) === server.keyOf(table));
}

function sameName(left: string, right: string): boolean {
  return left.toLowerCase() === right.toLowerCase();
}

/**
 * Works out what layout a table had at a place in the binlog. The binlog names no columns and the catalog knows only
 * the present, so the catalog is trusted for just what no later DDL has touched. Places must be asked for in order.
 */
export class LayoutHistory {
  private readonly server: Server;
  private readonly charsets: Charsets;
  private readonly names: readonly TableName[];
  private outlook: Outlook | null = null;

  constructor(server: Server, charsets: Charsets, names: readonly TableName[]) {
    this.server = server;
    this.charsets = charsets;
    this.names = names;
  }

  async hasDdlAfter(table: TableName, place: Coordinates): Promise<boolean> {
    return (await this.ddlAfter(table, place)).length > 0;
  }

  /** The layout that DDL left, when it ended at `place`. Null if that cannot be known. */
  async layoutAfter(previous: Table, { edits }: Ddl, place: Coordinates): Promise<Table | null> {
    const later = await this.ddlAfter(previous, place);
    const present = this.outlook!.catalog.get(this.server.keyOf(previous));
    const trusted = present && !present.captureObstacle ? present : null;
    if (later.length === 0) return trusted;
    if (!edits || fingerprintOf(previous).outdated) return null;
    const presentDefinition = (name: string, spelling: string): Definition | undefined => {
      const retypes = (edit: ColumnEdit): boolean =>
        "name" in edit && sameName(edit.name, name) && !(edit.action === "modify" && edit.spelling === spelling);
      const touched = later.some((ddl) => ddl.edits?.some(retypes) ?? true);
      return touched || !trusted ? undefined : definitionsOf(trusted).find(({ column }) => sameName(column.name, name));
    };
    return applyEdits(previous, edits, presentDefinition);
  }

  private async ddlAfter(table: TableName, place: Coordinates): Promise<Ddl[]> {
    this.outlook ??= await this.lookAhead(place);
    return this.outlook.statements
      .filter((statement) => compareCoordinates(statement, place) > 0 && concerns(this.server, statement.ddl, table))
      .map(({ ddl }) => ddl);
  }

  private async lookAhead(from: Coordinates): Promise<Outlook> {
    const { server } = this;
    // DDL reaches the binlog before the catalog shows it, so in this order none that the catalog shows is missed.
    const tables = await describeTables(server, this.names);
    const end = await endOfLog(server);
    const statements: (Coordinates & { ddl: Ddl })[] = [];
    const outlook = { catalog: new Map(tables.map((table) => [server.keyOf(table), table])), statements };
    if (compareCoordinates(from, end) >= 0) return outlook;
    let isVoid = false;
    for await (const events of dumpBinlog(server, from)) {
      for (const event of events) {
        if (event.type === EventType.MariadbGtid) ({ isVoid } = parseGtid(event));
        const statement = isQuery(event) && !isVoid && !isBegin(event) && (await readStatement(event, this.charsets));
        // If it did create the table, the DROP before it is on the list, and no row can lie between the two.
        if (statement && statement.kind === "ddl" && !statement.onlyIfMissing) {
          statements.push({ file: event.file, offset: event.offset, ddl: statement });
        }
        if (compareCoordinates(event, end) >= 0) return outlook;
      }
    }
    return outlook;
  }
}

function applyEdits(
  table: Table,
  edits: readonly ColumnEdit[],
  definitionOf: (name: string, spelling: string) => Definition | undefined,
): Table | null {
  const definitions = definitionsOf(table);
  const placeOf = (name: string): number => definitions.findIndex(({ column }) => sameName(column.name, name));
  // The server drops first, in whatever order the clauses stand.
  for (const { name } of edits.filter((edit) => edit.action === "drop")) {
    if (table.key.some((column) => sameName(column, name))) return null;
    if (placeOf(name) >= 0) definitions.splice(placeOf(name), 1);
  }
  for (const { name, spelling } of edits.filter((edit) => edit.action === "modify")) {
    const definition = definitionOf(name, spelling);
    if (!definition || placeOf(name) < 0) return null;
    definitions[placeOf(name)] = definition;
  }
  for (const { name, spelling, place } of edits.filter((edit) => edit.action === "add")) {
    const definition = definitionOf(name, spelling);
    if (!definition || placeOf(name) >= 0 || (typeof place === "object" && placeOf(place.after) < 0)) return null;
    const at = place === "first" ? 0 : place === "last" ? definitions.length : placeOf(place.after) + 1;
    definitions.splice(at, 0, definition);
  }
  return withDefinitions(table, definitions);
}
