import { type Source, toRowtideError } from "@rowtide/core";
import type * as Api from "./api.ts";
import { parse, parseSource, releaseOptions } from "./options.ts";
import { StateFile } from "./state-file.ts";

/** Releases what the source holds, if one is given. The identity stays, since a destination knows its tables by it. */
export async function forgetProgress(stateFile: string, sourceOf?: (id: string) => Source): Promise<void> {
  const file = await StateFile.hold(stateFile);
  try {
    await sourceOf?.(file.state.id).release(file.reader);
    await file.update({ streams: {}, checkpoint: {}, acknowledged: undefined });
  } catch (error) {
    throw toRowtideError(error);
  } finally {
    await file.letGo();
  }
}

export const release: typeof Api.release = async (sourceConfiguration, given) => {
  const sourceOf = parseSource(sourceConfiguration);
  await forgetProgress(parse(releaseOptions, given, "options").stateFile, sourceOf);
};
