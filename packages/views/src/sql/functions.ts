const words = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

export const AGGREGATES = words("count sum avg min max bool_and bool_or every");

/** Each gives one value, which depends on its arguments alone once the time zone and the locale are fixed. */
export const SCALAR_FUNCTIONS = words(`
  abs cbrt ceil ceiling degrees div exp factorial floor gcd lcm ln log log10 min_scale mod pi pow power radians round
  scale sign sqrt trim_scale trunc width_bucket acos acosd acosh asin asind asinh atan atan2 atan2d atand atanh cos cosd
  cosh cot cotd sin sind sinh tan tand tanh

  ascii bit_count bit_length btrim char_length character_length chr concat concat_ws convert_from convert_to decode encode
  format get_bit get_byte initcap is_normalized left length like_escape lower lpad ltrim md5 normalize octet_length overlay
  position quote_ident quote_literal quote_nullable regexp_count regexp_instr regexp_like regexp_match regexp_replace
  regexp_split_to_array regexp_substr repeat replace reverse right rpad rtrim set_bit set_byte sha224 sha256 sha384 sha512
  similar_to_escape split_part starts_with string_to_array strpos substr substring to_hex translate upper

  age date date_bin date_part date_trunc extract isfinite justify_days justify_hours justify_interval make_date
  make_interval make_time make_timestamp make_timestamptz overlaps timezone to_char to_date to_number to_timestamp

  array_to_json json_array_length json_build_array json_build_object json_extract_path json_extract_path_text
  json_strip_nulls json_typeof jsonb_array_length jsonb_build_array jsonb_build_object jsonb_contains jsonb_exists
  jsonb_exists_all jsonb_exists_any jsonb_extract_path jsonb_extract_path_text jsonb_insert jsonb_object jsonb_path_exists
  jsonb_path_match jsonb_path_query_array jsonb_path_query_first jsonb_pretty jsonb_set jsonb_set_lax jsonb_strip_nulls
  jsonb_typeof to_json to_jsonb

  array_append array_cat array_dims array_length array_lower array_ndims array_position array_positions array_prepend
  array_remove array_replace array_to_string array_upper cardinality trim_array

  daterange int4range int8range isempty lower_inc lower_inf numrange range_merge tsrange tstzrange upper_inc upper_inf
  abbrev broadcast family host masklen netmask network set_masklen num_nonnulls num_nulls
  bool float4 float8 int2 int4 int8 text
`);

/** Known by name only so that the refusal can give the reason. */
export const CHANGING_FUNCTIONS = words(`
  now clock_timestamp statement_timestamp transaction_timestamp timeofday random random_normal gen_random_uuid uuidv4
  uuidv7 nextval currval
`);
