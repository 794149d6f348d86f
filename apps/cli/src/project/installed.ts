import { isObject, type JsonSchema } from "@rowtide/control/api-schemas";
import type { z } from "zod";
import type { Role } from "./addresses.ts";
import { spelling } from "./conform.ts";
import type { YamlFile } from "./document.ts";
import { CONNECTORS } from "./schema.ts";
import { substitute } from "./variables.ts";

/** A type that is an executable in a `connectors` folder. */
export interface InstalledType {
  readonly type: string;
  readonly schema?: JsonSchema;
  /** Without it, a server checks the values. */
  readonly settings?: z.ZodType;
}

export type InstalledTypes = Readonly<Partial<Record<Role, readonly InstalledType[]>>>;

export function builtIn(role: Role, type: unknown): (typeof CONNECTORS)[Role][number] | undefined {
  return CONNECTORS[role].find((connector) => spelling(connector.type) === spelling(type));
}

/** Asks `lookUp` only where the file has a type that is not built in, since that runs programs. */
export async function installedTypes(
  file: YamlFile,
  env: NodeJS.ProcessEnv,
  lookUp: (role: Role, typed: readonly string[]) => Promise<readonly InstalledType[]>,
): Promise<InstalledTypes> {
  async function of(role: Role): Promise<readonly InstalledType[]> {
    const entries = Object.values(Object(substitute(Object(file.value)[`${role}s`], env).value)).filter(isObject);
    const typed = entries.map((entry) => entry[`${role}Type`]).filter((type) => type && !builtIn(role, type));
    return typed.length > 0 ? (await lookUp(role, typed.map(String))).filter(({ type }) => !builtIn(role, type)) : [];
  }
  return { source: await of("source"), destination: await of("destination") };
}
