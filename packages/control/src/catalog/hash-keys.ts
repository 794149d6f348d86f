import type { Mapper, StreamRequest, StreamSettings } from "@rowtide/core";
import { invalidField } from "../problems.ts";
import type { Vault } from "../store/vault.ts";
import { MASK } from "./settings.ts";

type WithMappers = Pick<StreamSettings, "mappers">;

function withKeys<Stream extends WithMappers>(
  stream: Stream,
  change: (key: string, field: string, index: number) => string,
): Stream {
  const changed = (mapper: Mapper, index: number): Mapper => {
    if (mapper.type !== "hashing" || !mapper.mapperConfiguration.key) return mapper;
    const { key, targetField } = mapper.mapperConfiguration;
    return { ...mapper, mapperConfiguration: { ...mapper.mapperConfiguration, key: change(key, targetField, index) } };
  };
  return stream.mappers ? { ...stream, mappers: stream.mappers.map(changed) } : stream;
}

/** The keys of a stream's hashing mappers, with the column of each. */
export function keysOf({ mappers = [] }: WithMappers): { readonly key: string; readonly targetField: string }[] {
  return mappers.flatMap(({ type, mapperConfiguration: settings }) =>
    type === "hashing" && settings.key ? { key: settings.key, targetField: settings.targetField } : [],
  );
}

export function sealKeys<Stream extends WithMappers>(vault: Vault, stream: Stream): Stream {
  return withKeys(stream, (key) => vault.seal(key));
}

export function openKeys<Stream extends WithMappers>(vault: Vault, stream: Stream): Stream {
  return withKeys(stream, (sealed) => vault.open(sealed) as string);
}

export function maskKeys<Stream extends WithMappers>(stream: Stream): Stream {
  return withKeys(stream, () => MASK);
}

/** A masked key stands for the one with which `present` hashes the same column. `path` is the request's own. */
export function unmaskKeys(request: StreamRequest, present: WithMappers | undefined, path: string): StreamRequest {
  const stored = keysOf(present ?? {});
  return withKeys(request, (key, field, index) => {
    if (key !== MASK) return key;
    // A column may be hashed twice, with two keys.
    const place = stored.findIndex(({ targetField }) => targetField === field);
    if (place >= 0) return stored.splice(place, 1)[0]!.key;
    throw invalidField(`${path}.mappers.${index}.mapperConfiguration.key`, "Give the key, not its mask");
  });
}
