import { blame, type Table } from "@rowtide/core";
import { auditPublication, dropPublication, publishExactly, publishedTables } from "./publication.ts";
import {
  ownPublicationRequirement,
  readAccess,
  readRequirements,
  requireMet,
  serverRequirements,
} from "./requirements.ts";
import type { SessionParts } from "./session.ts";
import { awaitRelease, dropSlot, type SlotState } from "./slot.ts";

/** Has the server publish every change of these tables, or throws what stands in the way. Returns the slot, if any. */
export async function follow(
  { server, facts, objects }: SessionParts,
  tables: readonly Table[],
): Promise<SlotState | null> {
  const slot = await awaitRelease(server, objects.slot);
  requireMet(serverRequirements(facts, objects, slot));

  // Publishing a table with no replica identity would make the application's own updates fail.
  const capturable = tables.filter((table) => !table.captureObstacle);
  const accessOf = await readAccess(server, capturable);
  try {
    requireMet(readRequirements(facts, capturable, accessOf));
  } catch (error) {
    const closed = capturable.filter((table) => !accessOf(table).usable || !accessOf(table).readable);
    throw blame(error, "source", closed);
  }

  // Rowtide's own publication and slot are dropped once the user has named others, or they would stay for ever.
  if (objects.publication.own) {
    const published = await publishedTables(server, objects.ownName);
    requireMet([ownPublicationRequirement(facts, published, capturable, accessOf)]);
    await publishExactly(server, objects.ownName, published, capturable, facts.version);
  } else {
    requireMet(await auditPublication(server, objects.publication.name, capturable, facts.version));
    await dropPublication(server, objects.ownName);
  }
  if (!objects.slot.own) await dropSlot(server, objects.ownName);
  return slot;
}
