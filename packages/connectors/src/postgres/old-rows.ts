import { quoteTable, type Table } from "@rowtide/core";
import { fingerprintOf } from "./layout.ts";

/** At the default replica identity, the log has no more of an old row than its key. */
export function oldRowSql(table: Table): string | undefined {
  const { fullIdentity, partitioned, oid } = fingerprintOf(table);
  if (fullIdentity) return undefined;
  if (!partitioned) return `ALTER TABLE ${quoteTable(table)} REPLICA IDENTITY FULL;`;
  // Partitions do not take the setting from their parent.
  return `DO $$ DECLARE part regclass; BEGIN
  FOR part IN SELECT relid FROM pg_partition_tree(${oid}) WHERE isleaf LOOP
    EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', part);
  END LOOP;
END $$;`;
}
