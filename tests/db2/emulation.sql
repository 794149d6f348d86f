-- What the connector reads of Db2 and of its SQL replication, made in PostgreSQL.

CREATE DOMAIN clob AS text;
CREATE DOMAIN blob AS bytea;
CREATE DOMAIN decfloat AS numeric;
CREATE DOMAIN vargraphic AS text;

CREATE FUNCTION hex(bytea) RETURNS text IMMUTABLE RETURN upper(encode($1, 'hex'));
CREATE FUNCTION db2_varchar(smallint) RETURNS text RETURN $1::text;
CREATE FUNCTION db2_varchar(integer) RETURNS text RETURN $1::text;
CREATE FUNCTION db2_varchar(bigint) RETURNS text RETURN $1::text;
CREATE FUNCTION db2_varchar(numeric) RETURNS text RETURN regexp_replace($1::text, '^(-?)0\.', '\1.');
CREATE FUNCTION db2_varchar(timestamp) RETURNS text RETURN to_char($1, 'YYYY-MM-DD-HH24.MI.SS.US');
CREATE FUNCTION db2_char(date, text) RETURNS text RETURN to_char($1, 'YYYY-MM-DD');
CREATE FUNCTION db2_char(time, text) RETURNS text RETURN to_char($1, 'HH24:MI:SS');
CREATE FUNCTION db2_bits(anyelement) RETURNS bytea LANGUAGE sql AS $$ SELECT CASE WHEN $1 IS NOT NULL THEN convert_to(concat($1), 'UTF8') END $$;
CREATE FUNCTION db2_blob(text) RETURNS bytea RETURN convert_to($1, 'UTF8');
CREATE FUNCTION db2_blob(vargraphic) RETURNS bytea RETURN (
  SELECT decode(string_agg(lpad(to_hex(ascii(letter)), 4, '0'), ''), 'hex') FROM string_to_table($1, NULL) letter);
-- The server stands at -03:30, so that no time comes out right by chance.
CREATE FUNCTION db2_zone() RETURNS numeric RETURN -33000;
CREATE FUNCTION db2_now() RETURNS timestamp RETURN clock_timestamp() AT TIME ZONE 'UTC' - interval '03:30';

CREATE SCHEMA syscat;
CREATE VIEW syscat.relations AS
  SELECT c.oid, n.nspname::text::bpchar AS tabschema, c.relname::text AS tabname, c.relkind, c.relrowsecurity
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'v') AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'syscat', 'agent');
CREATE VIEW syscat.tables AS
  SELECT rpad(tabschema, greatest(length(tabschema), 8))::bpchar AS tabschema, tabname,
    CASE relkind WHEN 'v' THEN 'V' ELSE 'T' END AS type, timestamp '2020-01-01' + oid::int * interval '1 s' AS create_time,
    -1 AS card, CASE WHEN EXISTS (SELECT FROM pg_trigger WHERE tgrelid = r.oid AND tgname = 'capture') THEN 'Y' ELSE 'N' END AS datacapture,
    CASE WHEN relrowsecurity THEN 'R' ELSE ' ' END AS control
  FROM syscat.relations r
  UNION ALL SELECT 'SYSIBM', 'SYSTABLES', 'T', timestamp '2019-01-01' + oid::int * interval '1 s', -1, 'N', ' '
  FROM pg_database WHERE datname = current_database();
CREATE VIEW syscat.columns AS
  SELECT tabschema, tabname, attname::text AS colname, attnum AS colno, 'SYSIBM' AS typeschema, typename, length, scale, codepage,
    CASE WHEN attnotnull THEN 'N' ELSE 'Y' END AS nulls, ' ' AS hidden
  FROM syscat.relations r JOIN pg_attribute a ON attrelid = r.oid AND attnum > 0 JOIN pg_type t ON t.oid = atttypid
  JOIN LATERAL (VALUES
    ('int2', 'SMALLINT', 2, 0, 0), ('int4', 'INTEGER', 4, 0, 0), ('int8', 'BIGINT', 8, 0, 0), ('bool', 'BOOLEAN', 1, 0, 0),
    ('numeric', 'DECIMAL', (atttypmod - 4) >> 16, (atttypmod - 4) & 65535, 0), ('decfloat', 'DECFLOAT', 16, 0, 0),
    ('float4', 'REAL', 4, 0, 0), ('float8', 'DOUBLE', 8, 0, 0), ('date', 'DATE', 4, 0, 0), ('time', 'TIME', 3, 0, 0),
    ('timestamp', 'TIMESTAMP', 10, 6, 0), ('bpchar', 'CHARACTER', atttypmod - 4, 0, 1208),
    ('varchar', 'VARCHAR', atttypmod - 4, 0, 1208), ('text', 'VARCHAR', 32672, 0, 1208), ('vargraphic', 'VARGRAPHIC', 100, 0, 1200),
    ('bytea', 'VARBINARY', 100, 0, 0), ('clob', 'CLOB', 1048576, 0, 1208), ('blob', 'BLOB', 1048576, 0, 0)
  ) AS known (name, typename, length, scale, codepage) ON name = t.typname;
CREATE TABLE syscat.datatypes (typeschema text, typemodulename text, typename text, sourcename text, metatype text);
CREATE VIEW syscat.indexes AS
  SELECT tabschema, tabname, tabschema AS indschema, indexrelid AS indname, indexrelid::int AS iid,
    CASE WHEN indisprimary THEN 'P' WHEN indisunique THEN 'U' ELSE 'D' END AS uniquerule
  FROM syscat.relations r JOIN pg_index ON indrelid = r.oid;
CREATE VIEW syscat.indexcoluse AS
  SELECT tabschema AS indschema, indexrelid AS indname, attname::text AS colname, colseq, 'A' AS colorder
  FROM syscat.relations r JOIN pg_index ON indrelid = r.oid, unnest(indkey::int2[]) WITH ORDINALITY AS k (number, colseq), pg_attribute
  WHERE attrelid = r.oid AND attnum = number;

CREATE SCHEMA "ASNCDC";
CREATE TABLE "ASNCDC".ibmsnap_register (
  source_owner text, source_table text, source_view_qual smallint DEFAULT 0, global_record char DEFAULT 'N',
  cd_owner varchar, cd_table text, cd_old_synchpoint bytea, cd_new_synchpoint bytea, synchpoint bytea, synchtime timestamp,
  before_img_prefix text, chg_upd_to_del_ins char DEFAULT 'Y', chgonly char DEFAULT 'N', state char DEFAULT 'A');
CREATE TABLE "ASNCDC".ibmsnap_uow (ibmsnap_commitseq bytea PRIMARY KEY, ibmsnap_logmarker timestamp);
CREATE TABLE "ASNCDC".ibmsnap_restart AS SELECT '\x01'::bytea AS capture_first_seq;
CREATE TABLE "ASNCDC".ibmsnap_capparms AS SELECT 10080 AS retention_limit, 1 AS commit_interval;
CREATE TABLE "ASNCDC".ibmsnap_pruncntl (
  source_owner text, source_table text, target_server text, apply_qual text, set_name text, synchpoint bytea, synchtime timestamp, map_id text);
CREATE TABLE "ASNCDC".ibmsnap_prune_set (target_server text, apply_qual text, set_name text, synchpoint bytea);
CREATE TABLE "ASNCDC".ibmsnap_signal (signal_type text, signal_subtype text, signal_input_in text, signal_state char);
INSERT INTO "ASNCDC".ibmsnap_register (source_owner, source_table, global_record) VALUES ('', '', 'Y');

-- Triggers write a log, and `agent.run()` moves what is committed of it into the change tables.
CREATE SCHEMA agent;
CREATE SEQUENCE agent.lsn;
CREATE FUNCTION agent.next_lsn() RETURNS bytea RETURN int8send(0) || int8send(nextval('agent.lsn'));
CREATE TABLE agent.service AS SELECT true AS running;
CREATE TABLE agent.log (xid xid8, old_lsn bytea, new_lsn bytea, relation regclass, old jsonb, new jsonb);
CREATE TABLE agent.commits (xid xid8 PRIMARY KEY, lsn bytea, time timestamp);

CREATE FUNCTION agent.log_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO agent.log VALUES (pg_current_xact_id(), agent.next_lsn(), agent.next_lsn(), TG_RELID, to_jsonb(OLD), to_jsonb(NEW));
  INSERT INTO agent.commits VALUES (pg_current_xact_id()) ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;
-- The lock lasts until the commit is visible, so commits are numbered in their order.
CREATE FUNCTION agent.log_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  PERFORM pg_advisory_xact_lock(1);
  UPDATE agent.commits SET lsn = agent.next_lsn(), time = db2_now() WHERE xid = NEW.xid;
  RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER numbering AFTER INSERT ON agent.commits INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION agent.log_commit();

CREATE FUNCTION agent.run() RETURNS void LANGUAGE plpgsql AS $$
DECLARE r record;
BEGIN
  IF NOT (SELECT running FROM agent.service) THEN RETURN; END IF;
  PERFORM pg_advisory_xact_lock(1);
  FOR r IN
    SELECT *, format('%I.%I', cd_owner, cd_table) AS cd,
      ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = source AND atttypid IN ('clob'::regtype, 'blob'::regtype)) AS lobs
    FROM "ASNCDC".ibmsnap_register, to_regclass(format('%I.%I', source_owner, source_table)) source
    WHERE global_record = 'N' AND state = 'A' AND source IN (SELECT relation FROM agent.log)
  LOOP
    EXECUTE format($sql$
      INSERT INTO %1$s SELECT filled.* FROM agent.log JOIN agent.commits USING (xid),
      LATERAL (
        SELECT 'D', old_lsn, old WHERE old IS NOT NULL AND (new IS NULL OR $2)
        UNION ALL SELECT 'I', new_lsn, new WHERE new IS NOT NULL AND (old IS NULL OR $2)
        UNION ALL SELECT 'U', new_lsn, new || (SELECT jsonb_object_agg(coalesce($3, '?') || key, value) FROM jsonb_each(old))
          WHERE old IS NOT NULL AND new IS NOT NULL AND NOT $2
      ) AS change (operation, intent, image),
      jsonb_populate_record(NULL::%1$s, image - $4 ||
        jsonb_build_object('ibmsnap_commitseq', lsn, 'ibmsnap_intentseq', intent, 'ibmsnap_operation', operation)) filled
      WHERE relation = $1 $sql$, r.cd) USING r.source, r.chg_upd_to_del_ins = 'Y', r.before_img_prefix, r.lobs;
    EXECUTE format('UPDATE "ASNCDC".ibmsnap_register SET cd_new_synchpoint =
      (SELECT ibmsnap_commitseq FROM %s ORDER BY 1 DESC LIMIT 1) WHERE cd_table = $1', r.cd) USING r.cd_table;
  END LOOP;
  INSERT INTO "ASNCDC".ibmsnap_uow SELECT lsn, time FROM agent.commits;
  DELETE FROM agent.log;
  DELETE FROM agent.commits;
  UPDATE "ASNCDC".ibmsnap_register SET synchpoint = agent.next_lsn(), synchtime = db2_now() WHERE global_record = 'Y';
END $$;

CREATE FUNCTION "ASNCDC".asncdcservices(command text, schema text) RETURNS void LANGUAGE sql AS $$
  UPDATE agent.service SET running = command = 'start' WHERE command IN ('start', 'stop') $$;

CREATE PROCEDURE "ASNCDC".addtable(owner text, name text) LANGUAGE plpgsql AS $$
DECLARE cd text := format('CDC_%s_%s', owner, name);
BEGIN
  EXECUTE format('CREATE OR REPLACE TRIGGER capture AFTER INSERT OR UPDATE OR DELETE ON %I.%I FOR EACH ROW EXECUTE FUNCTION agent.log_change()', owner, name);
  EXECUTE format('CREATE TABLE "ASNCDC".%1$I AS SELECT NULL::bytea AS ibmsnap_commitseq, NULL::bytea AS ibmsnap_intentseq,
    NULL::char AS ibmsnap_operation, t.* FROM %2$I.%3$I t WITH NO DATA;
    CREATE UNIQUE INDEX ON "ASNCDC".%1$I (ibmsnap_commitseq, ibmsnap_intentseq)', cd, owner, name);
  INSERT INTO "ASNCDC".ibmsnap_register (source_owner, source_table, cd_owner, cd_table) VALUES (owner, name, 'ASNCDC', cd);
  INSERT INTO "ASNCDC".ibmsnap_pruncntl VALUES (owner, name, 'KAFKA', 'KAFKAQUAL', 'SET001');
END $$;

CREATE PROCEDURE "ASNCDC".removetable(owner text, name text) LANGUAGE plpgsql AS $$ BEGIN
  DELETE FROM "ASNCDC".ibmsnap_register WHERE source_owner = owner AND source_table = name;
  DELETE FROM "ASNCDC".ibmsnap_pruncntl WHERE source_owner = owner AND source_table = name;
  EXECUTE format('DROP TABLE "ASNCDC".%I; DROP TRIGGER IF EXISTS capture ON %I.%I', format('CDC_%s_%s', owner, name), owner, name);
END $$;

SELECT agent.run();
