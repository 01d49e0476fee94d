-- A warehouse of format 4, from pg_dump --inserts --no-owner. Never edit it once that format is released.
SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA headrace;
CREATE FUNCTION headrace.note_edit() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO ''
    AS $$
    BEGIN
        IF (TG_RELID::text = ANY(string_to_array(current_setting('headrace.loading', true), ' '))) IS NOT TRUE THEN
            INSERT INTO headrace.edits VALUES (TG_RELID);
        END IF;
        RETURN NULL;
    END $$;
CREATE TABLE headrace.edits (
    relation oid NOT NULL
);
ALTER TABLE ONLY headrace.edits REPLICA IDENTITY FULL;
CREATE TABLE headrace.ledgers (
    id integer NOT NULL,
    destination text NOT NULL,
    pipeline text NOT NULL,
    adhoc boolean NOT NULL,
    generation text NOT NULL,
    stamp text DEFAULT ''::text NOT NULL,
    last_part bigint NOT NULL,
    rows bigint,
    memory json NOT NULL,
    stream text DEFAULT ''::text NOT NULL,
    stream_state json,
    changed_at timestamp with time zone
);
ALTER TABLE headrace.ledgers ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME headrace.ledgers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE headrace.parts (
    ledger integer NOT NULL,
    id bigint NOT NULL,
    name text NOT NULL,
    fingerprint text NOT NULL,
    hint text NOT NULL,
    size bigint NOT NULL,
    code text NOT NULL,
    rows_read bigint NOT NULL,
    rows_rejected bigint NOT NULL
);
CREATE VIEW headrace.part_names AS
 SELECT ledgers.destination,
    parts.id AS _part,
    parts.name
   FROM (headrace.parts
     JOIN headrace.ledgers ON ((ledgers.id = parts.ledger)));
CREATE TABLE headrace.pipelines (
    name text NOT NULL,
    adhoc boolean NOT NULL,
    destination text,
    running boolean DEFAULT false NOT NULL,
    waiting text DEFAULT ''::text NOT NULL,
    first_attempt timestamp with time zone NOT NULL,
    last_attempt timestamp with time zone,
    last_success timestamp with time zone,
    last_change timestamp with time zone,
    error text DEFAULT ''::text NOT NULL,
    way_on text DEFAULT ''::text NOT NULL,
    stamp text DEFAULT ''::text NOT NULL,
    source_state json,
    read_at timestamp with time zone,
    behind json
);
CREATE TABLE headrace.rejects (
    pipeline text NOT NULL,
    part text NOT NULL,
    line bigint,
    reason text NOT NULL,
    original jsonb,
    rejected_at timestamp with time zone DEFAULT now() NOT NULL,
    ledger integer NOT NULL,
    part_id bigint NOT NULL,
    key text,
    order_by jsonb
);
ALTER TABLE ONLY headrace.rejects REPLICA IDENTITY FULL;
CREATE TABLE headrace.runs (
    id bigint NOT NULL,
    pipeline text NOT NULL,
    adhoc boolean NOT NULL,
    started_at timestamp with time zone NOT NULL,
    changed boolean NOT NULL,
    outcome jsonb NOT NULL
);
ALTER TABLE headrace.runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME headrace.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE headrace.version (
    number integer NOT NULL
);
ALTER TABLE ONLY headrace.version REPLICA IDENTITY FULL;
CREATE TABLE public.orders (
    id bigint,
    day date,
    _part bigint,
    created_at timestamp with time zone DEFAULT now()
);
INSERT INTO headrace.ledgers OVERRIDING SYSTEM VALUE VALUES (1, 'public.orders', 'orders', false, 'f62e7b3c39bc9ce4', '7bb587ffb193bd805d07', 2, 2, '{"code": "2ea5dc7436d03dc49756", "mode": "append", "location": "in/*.csv", "sample": false, "whole": false, "names": {"id": "id", "day": "day"}, "readings": {"id": ["integer", "", "", true, ""], "day": ["date", "dmy", "", false, ""]}, "scales": {}, "destination": {"oid": 16443, "structure": "eba1b3d9ae220f83d1921574cc173ac0", "columns": {"id": "bigint", "day": "date"}, "key": [], "adopted_text": []}, "settings": {}, "settings_version": ""}', '', 'null', NULL);
INSERT INTO headrace.parts VALUES (1, 1, 'in/gone.csv', '399b835839a1933f2b2d471b86188e9f', '33:1799063395199306024:1799063395199306024 in/gone.csv
listed', 33, '2ea5dc7436d03dc49756', 2, 1);
INSERT INTO headrace.parts VALUES (1, 2, 'in/kept.csv', 'e45a7a59eb1b84d16cd195fe7f2ad3b5', '20:1799063395199353024:1799063395199353024 in/kept.csv
listed', 20, '2ea5dc7436d03dc49756', 1, 0);
INSERT INTO headrace.pipelines VALUES ('orders', false, 'public.orders', false, '', '2027-01-04 11:49:55.827091+00', '2027-01-04 11:49:55.827091+00', '2027-01-04 11:49:56.441327+00', '2027-01-04 11:49:56.441327+00', '', '', '', NULL, NULL, NULL);
INSERT INTO headrace.rejects VALUES ('orders', 'in/gone.csv', 3, 'id is not a whole number', '{"id": "x", "day": "26/03/2031"}', '2027-01-04 11:49:56.393228+00', 1, 1, NULL, NULL);
INSERT INTO headrace.runs OVERRIDING SYSTEM VALUE VALUES (1, 'orders', false, '2027-01-04 11:49:55.827091+00', true, '{"read": 3, "rows": 2, "added": 2, "error": "", "notes": [], "state": "loaded", "effect": "", "guards": [], "nulled": {}, "passed": 2, "way_on": "", "changed": true, "dry_run": false, "profile": [{"max": "2", "min": "1", "name": "id", "rows": 2, "type": "bigint", "missing": 0}, {"max": "2031-03-27", "min": "2031-03-25", "name": "day", "rows": 2, "type": "date", "missing": 0}], "reasons": {"id is not a whole number": 1}, "removed": 0, "samples": {}, "seconds": 0.61375, "updated": 0, "complete": true, "pipeline": "orders", "rejected": 1, "only_held": false, "transformed": 2, "never_connected": false}');
INSERT INTO headrace.version VALUES (4);
INSERT INTO public.orders VALUES (1, '2031-03-25', 1, '2027-01-04 11:49:56.393228+00');
INSERT INTO public.orders VALUES (2, '2031-03-27', 2, '2027-01-04 11:49:56.393228+00');
SELECT pg_catalog.setval('headrace.ledgers_id_seq', 1, true);
SELECT pg_catalog.setval('headrace.runs_id_seq', 1, true);
ALTER TABLE ONLY headrace.ledgers
    ADD CONSTRAINT ledgers_destination_key UNIQUE (destination);
ALTER TABLE ONLY headrace.ledgers
    ADD CONSTRAINT ledgers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY headrace.parts
    ADD CONSTRAINT parts_pkey PRIMARY KEY (ledger, id);
ALTER TABLE ONLY headrace.pipelines
    ADD CONSTRAINT pipelines_pkey PRIMARY KEY (name, adhoc);
ALTER TABLE ONLY headrace.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
CREATE INDEX rejects_key_idx ON headrace.rejects USING hash (key) WHERE (key <> ''::text);
CREATE INDEX rejects_ledger_part_id_idx ON headrace.rejects USING btree (ledger, part_id);
CREATE INDEX runs_pipeline_adhoc_changed_id_idx ON headrace.runs USING btree (pipeline, adhoc, changed, id);
CREATE INDEX orders__part_idx ON public.orders USING btree (_part);
CREATE TRIGGER headrace_notes_edits AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.orders FOR EACH STATEMENT EXECUTE FUNCTION headrace.note_edit();
ALTER TABLE public.orders ENABLE ALWAYS TRIGGER headrace_notes_edits;
