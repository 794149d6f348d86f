// A state file knows its slot's name but not its servers, which a rowtide.yaml can stop naming. So they are noted beside it.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { RowtideError } from "@rowtide/core";
import type { Configuration } from "../project/addresses.ts";

/** Where a slot was seen. */
export interface Sighting {
  readonly slot: string;
  readonly place: string;
  /** The same under every address of one database. */
  readonly database: string;
}

function noteOf(stateFile: string): string {
  return `${stateFile}.slot`;
}

export function placeOf({ host, port = 5432, database, tunnel_method }: Configuration): string {
  const { tunnel_host } = Object(tunnel_method);
  return `${host}:${port}/${database}${tunnel_host ? ` through ${tunnel_host}` : ""}`;
}

export function readSightings(stateFile: string): Sighting[] {
  const lines = existsSync(noteOf(stateFile)) ? readFileSync(noteOf(stateFile), "utf8").split(/\r?\n/) : [];
  return lines.flatMap((line) => {
    const [slot, place, database] = line.split("\t");
    return slot && place && database ? { slot, place, database } : [];
  });
}

export function writeSightings(stateFile: string, sightings: readonly Sighting[]): void {
  const lines = sightings.map(({ slot, place, database }) => `${slot}\t${place}\t${database}\n`);
  if (lines.length > 0) writeFileSync(noteOf(stateFile), lines.join(""));
  else rmSync(noteOf(stateFile), { force: true });
}

export function leftBehind(stateFile: string, sightings: readonly Sighting[]): RowtideError {
  const { slot } = sightings[0]!;
  const places = sightings.map(({ place }) => place).join(" and on ");
  const message = `An earlier run left the replication slot ${slot} on ${places}, which is no longer the source. It holds WAL there.`;
  const sql = `SELECT pg_drop_replication_slot('${slot}'); DROP PUBLICATION IF EXISTS ${slot};`;
  return new RowtideError("SLOT_LEFT_BEHIND", message, {
    hint: `To remove it, run this there, and then delete ${noteOf(stateFile)}: ${sql}`,
  });
}
