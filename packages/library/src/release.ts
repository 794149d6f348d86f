import { toRowtideError } from "@rowtide/core";
import type * as Api from "./api.ts";
import { parse, parseSource, releaseOptions } from "./options.ts";
import { StateFile } from "./state-file.ts";

/** The identity stays, since a destination knows its tables by it. */
export const release: typeof Api.release = async (sourceConfiguration, given) => {
  const sourceOf = parseSource(sourceConfiguration);
  const file = await StateFile.hold(parse(releaseOptions, given, "options").stateFile);
  try {
    await sourceOf(file.state.id).release(file.reader);
    await file.update({ streams: {}, checkpoint: {}, acknowledged: undefined });
  } catch (error) {
    throw toRowtideError(error);
  } finally {
    await file.letGo();
  }
};
