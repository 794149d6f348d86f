import { lineSetting } from "@rowtide/core";
import { MAX_NAME_BYTES, serverShape, withLegacySsl } from "@rowtide/postgres";
import { z } from "zod";
import { deletionSetting } from "../sql/settings.ts";

const { ssl_mode, ...server } = serverShape;
export const postgresSettings = z.preprocess(
  withLegacySsl,
  z.object({
    ...server,
    schema: lineSetting("Schema")
      .refine(
        (name) => Buffer.byteLength(name) <= MAX_NAME_BYTES,
        `A schema's name has at most ${MAX_NAME_BYTES} bytes`,
      )
      .default("public")
      .meta({ title: "Schema", description: "Where the tables are created." }),
    cdc_deletion_mode: deletionSetting,
    ssl_mode,
  }),
);
export type PostgresSettings = z.infer<typeof postgresSettings>;
