import { choiceSetting, lostLogSetting } from "@rowtide/core";
import { serverShape, withLegacySsl } from "@rowtide/mysql";
import { z } from "zod";

const shape = z.object({
  ...serverShape,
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

export const mysqlSettings: z.ZodType<MysqlSettings> = z.preprocess(withLegacySsl, shape);
