import { certificateSettings, choiceSetting, serverSettings } from "@rowtide/core";
import { z } from "zod";

export const serverShape = {
  ...serverSettings(3306),
  ssl_mode: z
    .object({
      mode: choiceSetting(["preferred", "required", "verify_ca", "verify_identity", "disabled"])
        .default("preferred")
        .meta({
          title: "TLS mode",
          description: "preferred uses TLS if the server has it. verify_identity is the safest.",
        }),
      ...certificateSettings,
    })
    .prefault({})
    .meta({ title: "TLS" }),
};

export type ServerSettings = z.infer<z.ZodObject<typeof serverShape>>;

/** Airbyte's older `ssl: true` asks for TLS, unless `ssl_mode` says otherwise. */
export function withLegacySsl(input: unknown): unknown {
  const wantsTls = typeof input === "object" && input !== null && "ssl" in input && input.ssl === true;
  return wantsTls && !("ssl_mode" in input && input.ssl_mode) ? { ...input, ssl_mode: { mode: "required" } } : input;
}
