-- +goose Up
-- One schema serves SQLite and PostgreSQL. Times are Unix milliseconds.
-- Rows that have a public ID are never deleted: forgetting empties them.

CREATE TABLE threads (
    id          TEXT PRIMARY KEY,
    seq         BIGINT NOT NULL UNIQUE,
    key         TEXT NOT NULL,
    title       TEXT NOT NULL,
    general     BOOLEAN NOT NULL,
    private_to  TEXT NOT NULL,
    author      TEXT NOT NULL,
    outside     BOOLEAN NOT NULL,
    repo        TEXT NOT NULL,
    branch      TEXT NOT NULL,
    head        TEXT NOT NULL,
    ref         TEXT NOT NULL,
    closed      BOOLEAN NOT NULL DEFAULT FALSE,
    owner       TEXT NOT NULL DEFAULT '',
    -- Rounds of work since a person last wrote, and the Trigger behind the latest.
    rounds      BIGINT NOT NULL DEFAULT 0,
    round_cause TEXT NOT NULL DEFAULT '',
    last_seq    BIGINT NOT NULL DEFAULT 0,
    updated     BIGINT NOT NULL,
    forgotten   BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX threads_recent ON threads (private_to, updated);

CREATE TABLE thread_keys (
    key       TEXT PRIMARY KEY,
    thread_id TEXT NOT NULL
);

CREATE TABLE past_heads (
    thread_id  TEXT NOT NULL,
    commit_sha TEXT NOT NULL,
    PRIMARY KEY (thread_id, commit_sha)
);

CREATE TABLE triggers (
    id            TEXT PRIMARY KEY,
    thread_id     TEXT NOT NULL,
    seq           BIGINT NOT NULL,
    kind          TEXT NOT NULL,
    source        TEXT NOT NULL,
    author        TEXT NOT NULL,
    outside       BOOLEAN NOT NULL,
    private_to    TEXT NOT NULL,
    forgotten     BOOLEAN NOT NULL DEFAULT FALSE,
    created       BIGINT NOT NULL,
    gate          TEXT NOT NULL,
    gate_reason   TEXT NOT NULL,
    reply_channel TEXT NOT NULL,
    reply_to      TEXT NOT NULL,
    url           TEXT NOT NULL,
    commit_sha    TEXT NOT NULL,
    text_size     BIGINT NOT NULL,
    attached_size BIGINT NOT NULL,
    summary       TEXT NOT NULL,
    text          TEXT NOT NULL,
    UNIQUE (thread_id, seq)
);

-- What is too long for a Trigger's own row: its whole 'text', its 'body'.
CREATE TABLE contents (
    trigger_id TEXT NOT NULL,
    part       TEXT NOT NULL,
    data       BYTEA NOT NULL,
    PRIMARY KEY (trigger_id, part)
);

-- Things that happen once. The key is a hash, as it may hold a sender's text.
CREATE TABLE occurrences (
    key         TEXT PRIMARY KEY,
    trigger_id  TEXT NOT NULL,
    fingerprint TEXT NOT NULL
);

CREATE TABLE links (
    from_id  TEXT NOT NULL,
    relation TEXT NOT NULL,
    to_id    TEXT NOT NULL,
    seq      BIGINT NOT NULL,
    PRIMARY KEY (from_id, relation, to_id)
);
CREATE INDEX links_back ON links (to_id, relation);

CREATE TABLE events (
    seq        BIGINT PRIMARY KEY,
    record_id  TEXT NOT NULL,
    thread_id  TEXT NOT NULL,
    private_to TEXT NOT NULL
);

CREATE TABLE settings (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE leases (
    name        TEXT PRIMARY KEY,
    holder      TEXT NOT NULL,
    lease_until BIGINT NOT NULL
);

CREATE TABLE agents (
    id            TEXT PRIMARY KEY,
    role          TEXT NOT NULL,
    private_to    TEXT NOT NULL,
    enabled       BOOLEAN NOT NULL DEFAULT TRUE,
    -- Mailbox positions: the last entry, the last waking one, the cursor, and
    -- the last waking one at the latest try.
    last_seq      BIGINT NOT NULL DEFAULT 0,
    wake_seq      BIGINT NOT NULL DEFAULT 0,
    read_seq      BIGINT NOT NULL DEFAULT 0,
    tried_seq     BIGINT NOT NULL DEFAULT 0,
    mid_turn      BOOLEAN NOT NULL DEFAULT FALSE,
    nudge         TEXT NOT NULL DEFAULT '',
    conversation  TEXT NOT NULL DEFAULT '',
    epoch         BIGINT NOT NULL DEFAULT 0,
    lease_until   BIGINT NOT NULL DEFAULT 0,
    runnable_since BIGINT NOT NULL DEFAULT 0,
    -- A held-up agent runs at due_at, or on new mail from not_before on.
    not_before    BIGINT NOT NULL DEFAULT 0,
    due_at        BIGINT NOT NULL DEFAULT 0,
    waiting_for   TEXT NOT NULL DEFAULT '',
    problem       TEXT NOT NULL DEFAULT '',
    delays        BIGINT NOT NULL DEFAULT 0,
    strikes       BIGINT NOT NULL DEFAULT 0,
    singly_until  BIGINT NOT NULL DEFAULT 0,
    -- A budget below the configured one, learnt from this model's overflow.
    learnt_model  TEXT NOT NULL DEFAULT '',
    learnt_budget BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX agents_runnable ON agents (runnable_since) WHERE enabled AND (mid_turn OR wake_seq > read_seq);
CREATE INDEX agents_held ON agents (lease_until) WHERE lease_until > 0;

CREATE TABLE mailbox (
    agent_id   TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    trigger_id TEXT NOT NULL,
    thread_id  TEXT NOT NULL,
    wake       BOOLEAN NOT NULL,
    note       TEXT NOT NULL,
    -- A waking entry is pending until a Worker reads it or the Router decides.
    pending    BOOLEAN NOT NULL,
    steps      BIGINT NOT NULL DEFAULT 0,
    reminded   BOOLEAN NOT NULL DEFAULT FALSE,
    explained  BOOLEAN NOT NULL DEFAULT FALSE,
    created    BIGINT NOT NULL,
    PRIMARY KEY (agent_id, seq)
);
CREATE INDEX mailbox_pending ON mailbox (agent_id, seq) WHERE pending;
CREATE INDEX mailbox_unexplained ON mailbox (created) WHERE pending AND NOT explained;

CREATE TABLE decisions (
    trigger_id TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    action     TEXT NOT NULL,
    worker_id  TEXT NOT NULL,
    step_id    TEXT NOT NULL,
    PRIMARY KEY (trigger_id, seq)
);

CREATE TABLE conversations (
    id       TEXT PRIMARY KEY,
    agent_id TEXT NOT NULL,
    model    TEXT NOT NULL,
    frozen   TEXT NOT NULL,
    created  BIGINT NOT NULL,
    system   TEXT NOT NULL,
    tools    TEXT NOT NULL
);

CREATE TABLE steps (
    id                 TEXT PRIMARY KEY,
    agent_id           TEXT NOT NULL,
    seq                BIGINT NOT NULL,
    conversation_id    TEXT NOT NULL,
    private_to         TEXT NOT NULL,
    forgotten          BOOLEAN NOT NULL DEFAULT FALSE,
    concluded          BOOLEAN NOT NULL DEFAULT FALSE,
    created            BIGINT NOT NULL,
    model              TEXT NOT NULL,
    batch              BIGINT NOT NULL,
    latency_ms         BIGINT NOT NULL,
    estimated_tokens   BIGINT NOT NULL,
    prompt_tokens      BIGINT NOT NULL,
    cache_read_tokens  BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens      BIGINT NOT NULL,
    -- US dollars; NULL when the model's price is not known.
    cost               DOUBLE PRECISION,
    cut                BOOLEAN NOT NULL,
    -- The user turn is the opening, which only a conversation's first step has, then the input.
    opening            TEXT NOT NULL,
    input              TEXT NOT NULL,
    answer             TEXT NOT NULL,
    UNIQUE (agent_id, seq)
);
CREATE INDEX steps_by_conversation ON steps (conversation_id, seq);
CREATE INDEX steps_by_time ON steps (created);

CREATE TABLE calls (
    id          TEXT PRIMARY KEY,
    step_id     TEXT NOT NULL,
    seq         BIGINT NOT NULL,
    private_to  TEXT NOT NULL,
    forgotten   BOOLEAN NOT NULL DEFAULT FALSE,
    name        TEXT NOT NULL,
    done        BOOLEAN NOT NULL DEFAULT FALSE,
    is_error    BOOLEAN NOT NULL DEFAULT FALSE,
    turn        TEXT NOT NULL DEFAULT '',
    -- What the model was shown, and the whole result if that was cut.
    result      TEXT NOT NULL DEFAULT '',
    full_result TEXT NOT NULL DEFAULT '',
    UNIQUE (step_id, seq)
);

CREATE TABLE shown (
    record_id TEXT NOT NULL,
    step_id   TEXT NOT NULL,
    PRIMARY KEY (record_id, step_id)
);

CREATE TABLE workers (
    id            TEXT PRIMARY KEY,
    seq           BIGINT NOT NULL UNIQUE,
    private_to    TEXT NOT NULL,
    forgotten     BOOLEAN NOT NULL DEFAULT FALSE,
    -- Empty while it works; then done, blocked, failed or stopped.
    outcome       TEXT NOT NULL DEFAULT '',
    profile       TEXT NOT NULL,
    thread_id     TEXT NOT NULL,
    origin        TEXT NOT NULL,
    reply_channel TEXT NOT NULL,
    reply_to      TEXT NOT NULL,
    follow_up     BOOLEAN NOT NULL,
    outside       BOOLEAN NOT NULL,
    runner        TEXT NOT NULL DEFAULT '',
    workspace     TEXT NOT NULL,
    branch        TEXT NOT NULL DEFAULT '',
    report        TEXT NOT NULL DEFAULT '',
    created       BIGINT NOT NULL,
    updated       BIGINT NOT NULL,
    task          TEXT NOT NULL,
    checkout      TEXT NOT NULL DEFAULT ''
);
CREATE INDEX workers_live ON workers (seq) WHERE outcome = '';

CREATE TABLE follows (
    thread_id TEXT NOT NULL,
    worker_id TEXT NOT NULL,
    created   BIGINT NOT NULL,
    PRIMARY KEY (thread_id, worker_id)
);
CREATE INDEX follows_by_worker ON follows (worker_id);

CREATE TABLE runners (
    name      TEXT PRIMARY KEY,
    connected BOOLEAN NOT NULL,
    seen      BIGINT NOT NULL,
    info      TEXT NOT NULL
);

CREATE TABLE jobs (
    id           TEXT PRIMARY KEY,
    seq          BIGINT NOT NULL UNIQUE,
    private_to   TEXT NOT NULL,
    forgotten    BOOLEAN NOT NULL DEFAULT FALSE,
    caller       TEXT NOT NULL,
    key          TEXT NOT NULL,
    fingerprint  TEXT NOT NULL,
    worker_id    TEXT NOT NULL,
    thread_id    TEXT NOT NULL,
    runner       TEXT NOT NULL,
    -- A quick job skips the queue. While it is awaited, its caller will read the end itself.
    quick        BOOLEAN NOT NULL,
    awaited      BOOLEAN NOT NULL,
    status       TEXT NOT NULL DEFAULT 'queued',
    dispatched   BOOLEAN NOT NULL DEFAULT FALSE,
    stopping     BOOLEAN NOT NULL DEFAULT FALSE,
    polls        BIGINT NOT NULL DEFAULT 0,
    reason       TEXT NOT NULL DEFAULT '',
    exit_code    BIGINT,
    output_size  BIGINT NOT NULL DEFAULT 0,
    created      BIGINT NOT NULL,
    started      BIGINT,
    ended        BIGINT,
    callback_url TEXT NOT NULL,
    progress     TEXT NOT NULL,
    summary      TEXT NOT NULL DEFAULT '',
    -- The command is redacted for display. The spec is verbatim, and emptied at the end.
    command      TEXT NOT NULL,
    spec         TEXT NOT NULL,
    excerpt      TEXT NOT NULL DEFAULT '',
    UNIQUE (caller, key)
);
CREATE INDEX jobs_live ON jobs (seq) WHERE ended IS NULL;
CREATE INDEX jobs_live_by_caller ON jobs (caller, quick) WHERE ended IS NULL;
CREATE INDEX jobs_by_worker ON jobs (worker_id, seq);

CREATE TABLE job_output (
    job_id TEXT NOT NULL,
    start  BIGINT NOT NULL,
    data   BYTEA NOT NULL,
    PRIMARY KEY (job_id, start)
);

CREATE TABLE outbox (
    id         TEXT PRIMARY KEY,
    seq        BIGINT NOT NULL UNIQUE,
    -- Messages of one lane leave in order.
    lane       TEXT NOT NULL,
    channel    TEXT NOT NULL,
    address    TEXT NOT NULL,
    thread_id  TEXT NOT NULL,
    -- The Trigger whose text is sent, or the job that a callback is about.
    record_id  TEXT NOT NULL,
    approval   TEXT NOT NULL,
    state      TEXT NOT NULL DEFAULT 'pending',
    attempts   BIGINT NOT NULL DEFAULT 0,
    due_at     BIGINT NOT NULL DEFAULT 0,
    created    BIGINT NOT NULL,
    error      TEXT NOT NULL DEFAULT '',
    payload    TEXT NOT NULL
);
CREATE INDEX outbox_pending ON outbox (lane, seq) WHERE state = 'pending';
CREATE INDEX outbox_by_thread ON outbox (thread_id, created);

-- Notices that need the owner, until they are dismissed.
CREATE TABLE alerts (
    trigger_id TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    dismissed  BOOLEAN NOT NULL DEFAULT FALSE,
    created    BIGINT NOT NULL
);
CREATE INDEX alerts_open ON alerts (created) WHERE NOT dismissed;
