/** How the names of all change columns and log columns start. */
export const CHANGE_PREFIX = "_ab_cdc_";
export const UPDATED_AT = "_ab_cdc_updated_at";
export const DELETED_AT = "_ab_cdc_deleted_at";
export const CURSOR = "_ab_cdc_cursor";
export const EXTRACTED_AT = "_airbyte_extracted_at";
export const META = "_airbyte_meta";
export const VALID_FROM = "_ab_valid_from";
export const VALID_TO = "_ab_valid_to";

/** Tables and columns whose names start like this are Rowtide's own. */
export const INTERNAL_PREFIX = "_rowtide_";
export const OVERFLOW = `${INTERNAL_PREFIX}overflow`;
