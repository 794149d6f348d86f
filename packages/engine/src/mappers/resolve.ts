import { displayName, type StreamSettings, type Table } from "@rowtide/core";
import { namesOf } from "../rows/columns.ts";
import { withFields } from "./outbox.ts";
import { invalidMapper, MapperRules, requireIdentity } from "./rules.ts";

/** Checks a stream's mappers and outbox against its table, and spells their columns' names exactly. */
export function resolveMappers(stream: StreamSettings, table: Table): Pick<StreamSettings, "mappers" | "outbox"> {
  const { mappers, outbox, primaryKey = table.key } = stream;
  if (!mappers?.length && !outbox) return { mappers: undefined };
  const rules = new MapperRules(stream, table);
  requireIdentity(stream, primaryKey, (column) => rules.treatmentOf(column));
  if (!namesOf(table.columns).some((column) => rules.isDelivered(column)))
    throw invalidMapper(`The mappers of ${displayName(table)} leave it no column.`, "Keep one, or drop the stream.");
  const delivered = (typed: string): string => {
    const field = rules.spell(typed);
    if (rules.isDelivered(rules.sourceOf(field))) return field;
    throw invalidMapper(`The outbox ${displayName(table)} cannot do without ${field}.`, "Do not leave it out.");
  };
  return { mappers: mappers?.length ? rules.mappers : undefined, outbox: outbox && withFields(outbox, delivered) };
}
