import { choiceSetting } from "@rowtide/core";

export const deletionSetting = choiceSetting(["Hard delete", "Soft delete"]).default("Hard delete").meta({
  title: "Deleted rows",
  description: "Whether a mirror removes a deleted row, or keeps it with _ab_cdc_deleted_at set.",
});

export function deletionOf(setting: "Hard delete" | "Soft delete"): "hard" | "soft" {
  return setting === "Soft delete" ? "soft" : "hard";
}
