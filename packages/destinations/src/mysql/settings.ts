import { serverShape, withLegacySsl } from "@rowtide/mysql";
import { z } from "zod";
import { deletionSetting } from "../sql/settings.ts";

const { ssl_mode, ...server } = serverShape;
export const mysqlSettings = z.preprocess(
  withLegacySsl,
  z.object({ ...server, cdc_deletion_mode: deletionSetting, ssl_mode }),
);
export type MysqlSettings = z.infer<typeof mysqlSettings>;
