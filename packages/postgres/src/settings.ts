import { certificateSettings, choiceSetting, legacySslAs, serverSettings } from "@rowtide/core";
import { type Target, tunnelSetting } from "@rowtide/tunnel";
import { z } from "zod";

/** The settings that a PostgreSQL source and destination share. */
export const serverShape = {
  ...serverSettings(5432),
  ssl_mode: z
    .object({
      mode: choiceSetting(["prefer", "require", "verify-ca", "verify-full", "allow", "disable"])
        .default("prefer")
        .meta({ title: "TLS mode", description: "prefer uses TLS if the server has it. verify-full is the safest." }),
      ...certificateSettings,
      channel_binding: choiceSetting(["disable", "prefer", "require"]).optional().meta({
        title: "Channel binding",
        description: "With require, the server must prove over this very TLS session that it knows the password.",
        advanced: true,
      }),
    })
    .prefault({})
    .meta({ title: "TLS" }),
  tunnel_method: tunnelSetting,
};

export type ServerSettings = z.infer<z.ZodObject<typeof serverShape>>;

export const withLegacySsl: (input: unknown) => unknown = legacySslAs("require");

export function isSocketFolder(host: string): boolean {
  return host.startsWith("/");
}

export function targetOf({ host, port }: ServerSettings): Target {
  return isSocketFolder(host) ? { path: `${host}/.s.PGSQL.${port}` } : { host, port };
}
