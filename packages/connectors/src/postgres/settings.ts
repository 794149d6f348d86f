import { choiceSetting, lineSetting, lostLogSetting, type Reader, shortHash } from "@rowtide/core";
import { MAX_NAME_BYTES, serverShape, withLegacySsl } from "@rowtide/postgres";
import { z } from "zod";

/** An empty field means the default. */
const optionalName = z.string().trim().max(MAX_NAME_BYTES).optional();

const { ssl_mode, ...server } = serverShape;

export const postgresSettings = z.preprocess(
  withLegacySsl,
  z.object({
    ...server,
    schemas: z
      .array(lineSetting("Schema"))
      .default([])
      .meta({ title: "Schemas", description: "Leave empty for every schema that the user may read." }),
    ssl_mode,
    replication_method: z
      .object({
        method: choiceSetting(["CDC", "Standard"]).default("CDC").meta({
          title: "Method",
          description: "CDC reads the log. Standard needs no log, and syncs by a cursor column or in full.",
        }),
        publication: optionalName.meta({
          title: "Publication",
          description: "A publication that you made. Leave empty and Rowtide makes one, if its user owns the tables.",
        }),
        replication_slot: optionalName.meta({
          title: "Replication slot",
          description: "A pgoutput slot that you made. Leave empty and Rowtide makes one.",
          advanced: true,
        }),
        invalid_cdc_cursor_position_behavior: lostLogSetting,
      })
      .prefault({})
      .meta({ title: "Replication" }),
  }),
);

export type PostgresSettings = z.infer<typeof postgresSettings>;

/** A slot or a publication, and whether it is Rowtide's to create and drop. */
export interface LogObject {
  readonly name: string;
  readonly own: boolean;
}

export interface LogObjects {
  readonly slot: LogObject;
  readonly publication: LogObject;
  /** The name of both where they are Rowtide's. */
  readonly ownName: string;
}

const GENERATED = /^rowtide_[0-9a-f]{16}$/;

function generatedName(sourceId: string): string {
  return `rowtide_${shortHash(sourceId)}`;
}

/** A generated name in settings copied from another source is not the user's choice, and must not be shared. */
function chosen(name: string | undefined): string | undefined {
  return name && !GENERATED.test(name) ? name : undefined;
}

export function completeSettings(settings: PostgresSettings, sourceId: string): PostgresSettings {
  if (settings.replication_method.method !== "CDC") return settings;
  const { slot, publication } = logObjects(settings, sourceId);
  const names = { publication: publication.name, replication_slot: slot.name };
  return { ...settings, replication_method: { ...settings.replication_method, ...names } };
}

/** Connections can share a publication but not a slot, so a user's slot serves the source's first connection. */
export function logObjects(
  { replication_method: method }: PostgresSettings,
  sourceId: string,
  reader?: Reader,
): LogObjects {
  const first = (reader?.ordinal ?? 1) === 1;
  const ownName = first ? generatedName(sourceId) : `${generatedName(sourceId)}_${reader?.ordinal}`;
  const named = (name: string | undefined): LogObject => ({ name: name ?? ownName, own: name === undefined });
  return {
    slot: named(first ? chosen(method.replication_slot) : undefined),
    publication: named(chosen(method.publication)),
    ownName,
  };
}
