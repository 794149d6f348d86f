import { certificateSettings, choiceSetting, lostLogSetting, serverSettings } from "@rowtide/core";
import { z } from "zod";

const shape = z.object({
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
  replication_method: z
    .object({
      method: choiceSetting(["CDC", "STANDARD"]).default("CDC").meta({
        title: "Method",
        description: "CDC reads the binlog. STANDARD reads tables whole, or by a cursor column.",
      }),
      invalid_cdc_cursor_position_behavior: lostLogSetting,
    })
    .prefault({})
    .meta({ title: "Replication" }),
});

export type MysqlSettings = z.infer<typeof shape>;

/** Airbyte's older `ssl: true` asks for TLS, unless `ssl_mode` says otherwise. */
function withLegacySsl(input: unknown): unknown {
  const wantsTls = typeof input === "object" && input !== null && "ssl" in input && input.ssl === true;
  return wantsTls && !("ssl_mode" in input && input.ssl_mode) ? { ...input, ssl_mode: { mode: "required" } } : input;
}

export const mysqlSettings: z.ZodType<MysqlSettings> = z.preprocess(withLegacySsl, shape);
