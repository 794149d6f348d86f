import { previewTimedOut, type TableName } from "@rowtide/core";
import { previewStream } from "@rowtide/engine";
import type { StreamPreview } from "../api-types.ts";
import { Refusal } from "../problems.ts";
import type { Services } from "../services.ts";
import { engineSettingsOf, type LoadedConnection } from "./connections.ts";
import { destinationOf } from "./connectors.ts";
import { FILE_TYPES, localRootRefusal } from "./local-root.ts";

const LONGEST_SECONDS = 15;

/** Reads some of a stream's rows back from the destination, in this process and beside any sync. */
export async function previewOf(
  services: Services,
  connection: LoadedConnection,
  stream: TableName,
  rows: number,
): Promise<StreamPreview> {
  const destination = destinationOf(services, connection.destination);
  if (!destination.readBack) return { state: "unreadable" };
  if (FILE_TYPES.includes(connection.destination.type) && (await localRootRefusal(services))) {
    const message = `${services.config.localRoot} on the web server is not the local root that holds the files.`;
    const hint = "Mount the workers' local root there too, and set ROWTIDE_LOCAL_ROOT to it.";
    throw new Refusal(409, "LOCAL_ROOT_NOT_SHARED", message, hint);
  }
  const job = { destination, connection: engineSettingsOf(services, connection) };
  const signal = AbortSignal.timeout(LONGEST_SECONDS * 1000);
  try {
    const table = await destination.readBack(connection.id, signal, (reader) =>
      previewStream(reader, job, stream, rows),
    );
    return table ? { state: "found", table } : { state: "absent" };
  } catch (error) {
    throw signal.aborted ? previewTimedOut(error) : error;
  }
}
