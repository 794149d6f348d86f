import { readFileSync } from "node:fs";
import { badAddress, mayHoldPassword, configurationAt as parseAddress } from "@rowtide/control/addresses";
import { errorCode } from "@rowtide/core";
import { withHome } from "../tilde.ts";

export { isUrl } from "@rowtide/control/addresses";

export type Role = "source" | "destination";
export type Configuration = Record<string, unknown>;

export function repeatable(typed: string): string {
  return mayHoldPassword(typed) ? "(a database's address)" : typed;
}

/** The certificates that a URL names are files of whoever runs the command. */
export function configurationAt(address: string, role: Role): Configuration {
  return parseAddress(address, role, (path, parameter) => {
    try {
      return readFileSync(withHome(path), "utf8");
    } catch (error) {
      throw badAddress(`${path} cannot be read (${errorCode(error)}).`, `Set ${parameter} to the path of a PEM file.`);
    }
  });
}
