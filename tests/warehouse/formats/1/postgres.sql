SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.parsewatch_announcements (
    name text NOT NULL,
    "time" bigint NOT NULL
);
CREATE TABLE public.parsewatch_calls (
    "time" bigint NOT NULL,
    hash_bucket bigint,
    latency_ms double precision,
    temperature double precision,
    input_tokens integer,
    output_tokens integer,
    slice_id integer NOT NULL,
    signature_id integer,
    sample_weight integer NOT NULL,
    outcome smallint NOT NULL,
    key bytea NOT NULL,
    input_hash bytea,
    finish_reason text,
    prompt_measures bytea,
    detail text
);
CREATE TABLE public.parsewatch_daily_calls (
    day integer NOT NULL,
    slice_id integer NOT NULL,
    calls integer NOT NULL,
    responded integer NOT NULL,
    rejected integer NOT NULL,
    silent integer NOT NULL,
    first_try integer NOT NULL,
    recovered integer NOT NULL,
    repaired integer NOT NULL,
    failed integer NOT NULL,
    provider_errors integer NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    retry_tokens bigint NOT NULL,
    latency_ms double precision NOT NULL,
    retry_ms double precision NOT NULL
);
CREATE TABLE public.parsewatch_daily_findings (
    day integer NOT NULL,
    signature_id integer NOT NULL,
    slice_id integer NOT NULL,
    calls integer NOT NULL,
    silent integer NOT NULL,
    retried integer NOT NULL,
    recovered integer NOT NULL,
    repairable integer NOT NULL,
    mentions integer NOT NULL,
    in_field integer NOT NULL,
    provider_errors integer NOT NULL,
    tokens bigint NOT NULL,
    retry_tokens bigint NOT NULL,
    retry_ms double precision NOT NULL
);
CREATE TABLE public.parsewatch_daily_retries (
    day integer NOT NULL,
    retry_kind_id integer NOT NULL,
    slice_id integer NOT NULL,
    attempts integer NOT NULL,
    recovered integer NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    latency_ms double precision NOT NULL
);
CREATE TABLE public.parsewatch_drops (
    key bytea NOT NULL,
    "time" bigint NOT NULL,
    count bigint NOT NULL,
    reason text NOT NULL
);
CREATE TABLE public.parsewatch_predictors (
    version integer NOT NULL,
    "time" bigint NOT NULL,
    metrics text NOT NULL,
    model bytea NOT NULL
);
CREATE TABLE public.parsewatch_properties (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.parsewatch_pruned_calls (
    key bytea NOT NULL
);
CREATE TABLE public.parsewatch_retry_kinds (
    id integer NOT NULL,
    first_week integer NOT NULL,
    number text NOT NULL,
    category text NOT NULL,
    mechanism text NOT NULL,
    retry_model text NOT NULL,
    temperature text NOT NULL
);
CREATE TABLE public.parsewatch_schemas (
    digest text NOT NULL,
    text text NOT NULL
);
CREATE TABLE public.parsewatch_signatures (
    id integer NOT NULL,
    first_week integer NOT NULL,
    schema text NOT NULL,
    category text NOT NULL,
    field text NOT NULL,
    shape text NOT NULL,
    detail text NOT NULL,
    evidence text NOT NULL,
    type integer
);
CREATE TABLE public.parsewatch_slices (
    id integer NOT NULL,
    first_week integer NOT NULL,
    app text NOT NULL,
    chain text NOT NULL,
    model text NOT NULL,
    prompt_version text NOT NULL,
    schema text NOT NULL,
    schema_digest text NOT NULL,
    parser text NOT NULL,
    hash_key_id text NOT NULL
);
CREATE TABLE public.parsewatch_version (
    version_num character varying(32) NOT NULL
);
COPY public.parsewatch_announcements (name, "time") FROM stdin;
\.
COPY public.parsewatch_calls ("time", hash_bucket, latency_ms, temperature, input_tokens, output_tokens, slice_id, signature_id, sample_weight, outcome, key, input_hash, finish_reason, prompt_measures, detail) FROM stdin;
1797845400000000	89373358829830	412.5	0.2	40	12	1	\N	1	0	\\x00000000000000000000000000000000	\\xdb4e3106b302677df9c18774663b9f9c98ceb9a362ce90d47e068b3fdc8ef307	stop	\\x980401020000000000	{"attempts":[{"ok":true,"output":"{\\"name\\": \\"数据结构\\", \\"credit\\": 3}","model":"small","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12}]}
1797931860000000	\N	412.5	0.2	40	12	2	\N	0	0	\\x00000000000000000000000000000001	\N	stop	\N	\N
1798018320000000	89380306602014	412.5	0.2	40	12	1	1	1	1	\\x00000000000000000000000000000002	\\x796cc81ea1e0cb011957ee4238043f23a52f229dcab62f499123e7eb1ff39423	stop	\\x980401020000000000	{"attempts":[{"ok":false,"output":"{\\"name\\": \\"[email]\\", \\"credit\\": \\"3学分\\"}","findings":[{"category":"value.unit_in_number","field":"credit","start":30,"end":35,"shape":"unit","detail":"学分"}],"model":"small","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"masked":true},{"ok":true,"output":"{\\"name\\": \\"数据结构\\", \\"credit\\": 3}","model":"small","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"mechanism":"with_retry"}],"signatures":[1]}
1798104780000000	89385003614821	412.5	0.2	40	12	1	2	1	1	\\x00000000000000000000000000000003	\\x916382659e8dc0ec1fa1d76390f3d6b728770b4dbc773966af76786ba9aaffc1	stop	\\x980401020000000000	{"attempts":[{"ok":false,"output":"{'name': 'x', 'credit': 1}","findings":[{"category":"syntax.non_json_dialect","start":1,"end":7,"shape":"single_quotes"}],"model":"small","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"repaired":true,"repairable":true}],"signatures":[2]}
1798191240000000	89389437186422	412.5	0.2	40	12	1	3	1	0	\\x00000000000000000000000000000004	\\x99a67176c02edcafd6171936c9925626db9aa646eb966df30cb17824d4c9bfab	length	\\x980401020000000000	{"attempts":[{"ok":true,"output":"{\\"credit\\": 3, \\"name\\": \\"数据","findings":[{"category":"response.truncated","start":0,"end":25,"shape":"token_limit"}],"model":"small","temperature":0.2,"finish_reason":"length","latency_ms":412.5,"input_tokens":40,"output_tokens":12}],"signatures":[3]}
1797845700000000	89371181495834	\N	\N	\N	\N	1	\N	1	2	\\x00000000000000000000000000000005	\\x5986b61a33645af9aafaff3ae70b0e18444f8011f3a68b3298b9fb66ded45165	\N	\\x980401020000000000	{"attempts":[{"ok":false,"output":"","error":"Error code: 429 - slow down","findings":[{"category":"provider.rate_limit","shape":"rate"}],"model":"small"}],"signatures":[4]}
1797932160000000	89374617082019	412.5	0.2	40	12	1	5	1	2	\\x00000000000000000000000000000006	\\x264d98a3881b101c501ff69fa577c56a8d310fce47966fa9689c66c922f4e9ae	stop	\\x980401020000000000	{"attempts":[{"ok":false,"output":"No \\u0000 JSON","findings":[{"category":"response.wrong_format","start":0,"end":9,"shape":"prose"}],"model":"small","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12}],"signatures":[5]}
1798018620000000	89381660298573	412.5	0.2	40	12	1	\N	1	0	\\x00000000000000000000000000000007	\\xca1c8d4da9cc6b09c09c7729d97d6c8ec42f0d2f46e28abfe264e16e501c90b2	stop	\\x980401020000000000	{"attempts":[{"ok":true,"output":"{\\"name\\": \\"数据结构\\", \\"credit\\": 3}","model":"small","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12}]}
\.
COPY public.parsewatch_daily_calls (day, slice_id, calls, responded, rejected, silent, first_try, recovered, repaired, failed, provider_errors, input_tokens, output_tokens, retry_tokens, latency_ms, retry_ms) FROM stdin;
20808	1	2	1	0	0	1	0	0	1	1	40	12	0	412.5	0
20809	1	1	1	1	0	0	0	0	1	0	40	12	0	412.5	0
20809	2	1	1	0	0	1	0	0	0	0	40	12	0	412.5	0
20810	1	2	2	1	0	1	1	0	0	0	120	36	52	1237.5	412.5
20811	1	2	2	1	0	1	1	1	0	0	80	24	0	825	0
20812	1	1	1	0	1	1	0	0	0	0	40	12	0	412.5	0
\.
COPY public.parsewatch_daily_findings (day, signature_id, slice_id, calls, silent, retried, recovered, repairable, mentions, in_field, provider_errors, tokens, retry_tokens, retry_ms) FROM stdin;
20808	4	1	0	0	0	0	0	0	0	1	0	0	0
20809	5	1	1	0	0	0	0	1	1	0	52	0	0
20810	1	1	1	0	1	1	0	1	1	0	52	52	412.5
20811	2	1	1	0	0	1	1	1	1	0	52	0	0
20812	3	1	1	1	0	0	0	1	1	0	52	0	0
\.
COPY public.parsewatch_daily_retries (day, retry_kind_id, slice_id, attempts, recovered, input_tokens, output_tokens, latency_ms) FROM stdin;
20810	1	1	1	1	40	12	412.5
\.
COPY public.parsewatch_drops (key, "time", count, reason) FROM stdin;
\.
COPY public.parsewatch_predictors (version, "time", metrics, model) FROM stdin;
1	1798899774709263	{"responses":8,"last_day":20812,"stages":[{"stage":"prompt","in_use":false,"note":"There are too few failures, or too few successes, to learn from.","trained_on":6,"judged_on":1,"classifier":null,"baseline":null},{"stage":"stream","in_use":false,"note":"There are too few failures, or too few successes, to learn from.","trained_on":6,"judged_on":1,"classifier":null,"baseline":null},{"stage":"output","in_use":false,"note":"There are too few failures, or too few successes, to learn from.","trained_on":6,"judged_on":1,"classifier":null,"baseline":null}]}	\\x789c558d416e83301045ef326b2bb20d85c2b6ab9c01b370873172d5d8d40c8b08f9ee35895a85dde8fdf7e7efe062ba59865e09c0b8055ea1dfa171daa2b2585752433fb41729aa8b1c05bc577a52bad652ebea1cd44df3e6b0d1b66b4f012ad7c9aeb29d55f54b9005ac6c673ae6f2311d38597caeb7b524872451e9a6540658ee930dec1104ec06d8f33719e80d7cc42dad740d2e1a1025b82f4f1e3fbf08f9c112fd6c3ed154f86020d81b3d3016e48b31967b4971a1c49ed622ed7fd271fd3f5c39f9301bc82fd593e003d34ca91839c338e6fc0b16966a79
\.
COPY public.parsewatch_properties (name, value) FROM stdin;
warehouse_id	231f865ebe6a43c48aaf9f404c95bbfd
pruned_calls	1
\.
COPY public.parsewatch_pruned_calls (key) FROM stdin;
\\x457af96e07ce331cc22a30333bad5ef5
\.
COPY public.parsewatch_retry_kinds (id, first_week, number, category, mechanism, retry_model, temperature) FROM stdin;
1	2973	2	value.unit_in_number	with_retry	small	0.2
\.
COPY public.parsewatch_schemas (digest, text) FROM stdin;
b1a81049d0cd949b	{"title":"CourseInfo","type":"object","required":["name","credit"],"properties":{"name":{"type":"string"},"credit":{"type":"integer"}}}
\.
COPY public.parsewatch_signatures (id, first_week, schema, category, field, shape, detail, evidence, type) FROM stdin;
1	2973	CourseInfo	value.unit_in_number	credit	unit	学分	"3学分"	1
2	2973	CourseInfo	syntax.non_json_dialect		single_quotes		'name'	2
3	2973	CourseInfo	response.truncated		token_limit		{"credit": 3, "name": "数据	3
5	2973	CourseInfo	response.wrong_format		prose		No � JSON	4
4	2973	CourseInfo	provider.rate_limit		rate			5
\.
COPY public.parsewatch_slices (id, first_week, app, chain, model, prompt_version, schema, schema_digest, parser, hash_key_id) FROM stdin;
1	2973	default	course_info	small	v1	CourseInfo	b1a81049d0cd949b	pydantic	a3d21883
2	2973	default	course_info	small	v1	CourseInfo	b1a81049d0cd949b	pydantic	
\.
COPY public.parsewatch_version (version_num) FROM stdin;
0001
\.
ALTER TABLE ONLY public.parsewatch_announcements
    ADD CONSTRAINT parsewatch_announcements_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.parsewatch_calls
    ADD CONSTRAINT parsewatch_calls_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.parsewatch_daily_calls
    ADD CONSTRAINT parsewatch_daily_calls_pkey PRIMARY KEY (day, slice_id);
ALTER TABLE ONLY public.parsewatch_daily_findings
    ADD CONSTRAINT parsewatch_daily_findings_pkey PRIMARY KEY (day, signature_id, slice_id);
ALTER TABLE ONLY public.parsewatch_daily_retries
    ADD CONSTRAINT parsewatch_daily_retries_pkey PRIMARY KEY (day, retry_kind_id, slice_id);
ALTER TABLE ONLY public.parsewatch_drops
    ADD CONSTRAINT parsewatch_drops_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.parsewatch_predictors
    ADD CONSTRAINT parsewatch_predictors_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.parsewatch_properties
    ADD CONSTRAINT parsewatch_properties_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.parsewatch_pruned_calls
    ADD CONSTRAINT parsewatch_pruned_calls_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.parsewatch_retry_kinds
    ADD CONSTRAINT parsewatch_retry_kinds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parsewatch_schemas
    ADD CONSTRAINT parsewatch_schemas_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.parsewatch_signatures
    ADD CONSTRAINT parsewatch_signatures_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parsewatch_slices
    ADD CONSTRAINT parsewatch_slices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parsewatch_version
    ADD CONSTRAINT parsewatch_version_pkc PRIMARY KEY (version_num);
CREATE INDEX parsewatch_calls_by_hash ON public.parsewatch_calls USING btree (hash_bucket) WHERE (hash_bucket IS NOT NULL);
CREATE INDEX parsewatch_calls_by_signature ON public.parsewatch_calls USING btree (signature_id, "time") WHERE (signature_id IS NOT NULL);
CREATE INDEX parsewatch_calls_by_slice ON public.parsewatch_calls USING btree (slice_id, "time");
CREATE INDEX parsewatch_calls_detailed ON public.parsewatch_calls USING btree (slice_id, "time") WHERE (detail IS NOT NULL);
