-- A column named after a table holds one of its ids, or NULL. Times are microseconds since the run began.

CREATE TABLE runs (
  id INTEGER PRIMARY KEY, engine TEXT, command TEXT, host TEXT,
  start_ns INTEGER, -- since the Unix epoch
  duration INTEGER, lost_samples INTEGER, exit_status INTEGER,
  arcs_only INTEGER -- 1 if stacks are one location deep and arcs tell who called whom
);
CREATE TABLE settings (id INTEGER PRIMARY KEY, run INTEGER REFERENCES runs, name TEXT, value TEXT);
CREATE TABLE notes (id INTEGER PRIMARY KEY, run INTEGER REFERENCES runs, text TEXT);
CREATE TABLE metrics (
  id INTEGER PRIMARY KEY, name TEXT UNIQUE, unit TEXT,
  rule TEXT, -- how values combine: sum, maximum, level or peak
  sampled INTEGER
);
CREATE TABLE labels (
  id INTEGER PRIMARY KEY, name TEXT, value TEXT,
  next INTEGER REFERENCES labels -- a set of labels is a list
);
CREATE TABLE processes (
  id INTEGER PRIMARY KEY, run INTEGER REFERENCES runs, pid INTEGER,
  parent INTEGER REFERENCES processes, name TEXT, command TEXT, labels INTEGER REFERENCES labels
);
CREATE TABLE gaps ( -- what the profile should hold and does not
  id INTEGER PRIMARY KEY, run INTEGER REFERENCES runs, process INTEGER REFERENCES processes,
  kind TEXT, text TEXT, subject TEXT, start_time INTEGER, end_time INTEGER, size INTEGER
);
CREATE TABLE threads (
  id INTEGER PRIMARY KEY, process INTEGER REFERENCES processes, tid INTEGER, name TEXT
);
CREATE TABLE images (
  id INTEGER PRIMARY KEY, name TEXT, path TEXT, build_id TEXT,
  kind TEXT, -- user, kernel, anonymous, script for Python code, or cut for the root of cut stacks
  machine TEXT -- such as x86_64 or aarch64; empty if unknown
);
CREATE TABLE functions (
  id INTEGER PRIMARY KEY, name TEXT, image INTEGER REFERENCES images, file TEXT, line INTEGER
);
CREATE TABLE frames (
  id INTEGER PRIMARY KEY, function INTEGER REFERENCES functions, file TEXT, line INTEGER,
  inlined_into INTEGER REFERENCES frames
);
CREATE TABLE locations (
  id INTEGER PRIMARY KEY, image INTEGER REFERENCES images,
  address INTEGER, -- show it with printf('%x'); the kernel's are negative
  frame INTEGER REFERENCES frames -- the innermost
);
CREATE TABLE stacks (
  id INTEGER PRIMARY KEY, parent INTEGER REFERENCES stacks, location INTEGER REFERENCES locations
);
CREATE TABLE samples (
  id INTEGER PRIMARY KEY, time INTEGER, thread INTEGER REFERENCES threads, cpu INTEGER,
  stack INTEGER REFERENCES stacks, labels INTEGER REFERENCES labels
);
CREATE TABLE sample_values (
  sample INTEGER REFERENCES samples, metric INTEGER REFERENCES metrics, value INTEGER,
  PRIMARY KEY (sample, metric)
) WITHOUT ROWID;
CREATE TABLE arcs (
  id INTEGER PRIMARY KEY, caller INTEGER REFERENCES locations, callee INTEGER REFERENCES locations,
  thread INTEGER REFERENCES threads, calls INTEGER,
  recursive INTEGER -- 1 if the callee was already running
);
CREATE TABLE arc_costs (
  arc INTEGER REFERENCES arcs, metric INTEGER REFERENCES metrics, value INTEGER
);
CREATE TABLE jumps (
  id INTEGER PRIMARY KEY, source INTEGER REFERENCES locations, target INTEGER REFERENCES locations,
  thread INTEGER REFERENCES threads, conditional INTEGER, executed INTEGER, taken INTEGER
);
CREATE TABLE context_costs (
  stack INTEGER REFERENCES stacks, thread INTEGER REFERENCES threads,
  metric INTEGER REFERENCES metrics, time INTEGER, value INTEGER
);
CREATE TABLE marks (
  id INTEGER PRIMARY KEY, process INTEGER REFERENCES processes, name TEXT, time INTEGER
);
CREATE TABLE spans (
  id INTEGER PRIMARY KEY, thread INTEGER REFERENCES threads, name TEXT, start_ns INTEGER,
  duration_ns INTEGER, weight INTEGER, unfinished INTEGER, migrated INTEGER
);
CREATE TABLE points (
  id INTEGER PRIMARY KEY, process INTEGER REFERENCES processes, series TEXT, time INTEGER,
  value INTEGER
);

-- What `tally report` shows, for every metric.
CREATE TABLE function_costs (
  metric TEXT, function TEXT, image TEXT, file TEXT, self INTEGER, total INTEGER, calls INTEGER
);

-- Each value of each sample, with the names of where it was taken.
CREATE VIEW costs AS
SELECT m.name AS metric, m.rule, v.value, s.id AS sample, s.time, s.cpu, s.stack,
       p.pid, p.name AS process, t.tid, t.name AS thread,
       fn.name AS function, i.name AS image, f.file, f.line, l.address
FROM sample_values v
JOIN metrics m ON m.id = v.metric
JOIN samples s ON s.id = v.sample
LEFT JOIN threads t ON t.id = s.thread
LEFT JOIN processes p ON p.id = t.process
LEFT JOIN stacks st ON st.id = s.stack
LEFT JOIN locations l ON l.id = st.location
LEFT JOIN images i ON i.id = l.image
LEFT JOIN frames f ON f.id = l.frame
LEFT JOIN functions fn ON fn.id = f.function;

CREATE VIEW totals AS
SELECT m.name AS metric, m.unit,
       coalesce(CASE m.rule WHEN 'maximum' THEN max(v.value) ELSE sum(v.value) END, 0) AS total
FROM metrics m LEFT JOIN sample_values v ON v.metric = m.id
GROUP BY m.id;

CREATE VIEW line_costs AS
SELECT metric, file, line,
       CASE rule WHEN 'maximum' THEN max(value) ELSE sum(value) END AS self
FROM costs GROUP BY metric, file, line;

-- The frames of each sampled stack, inlined calls included. The leaf has depth 0.
CREATE VIEW stack_frames AS
WITH RECURSIVE walk (stack, depth, node, frame) AS (
  SELECT st.id, 0, st.id, l.frame
  FROM stacks st JOIN locations l ON l.id = st.location
  WHERE st.id IN (SELECT stack FROM samples)
  UNION ALL
  SELECT w.stack, w.depth + 1, CASE WHEN f.inlined_into IS NULL THEN up.id ELSE w.node END,
         coalesce(f.inlined_into, l.frame)
  FROM walk w
  JOIN frames f ON f.id = w.frame
  JOIN stacks st ON st.id = w.node
  LEFT JOIN stacks up ON up.id = st.parent
  LEFT JOIN locations l ON l.id = up.location
  WHERE coalesce(f.inlined_into, l.frame) IS NOT NULL
)
SELECT w.stack, w.depth, fn.name AS function, i.name AS image, f.file, f.line,
       f.inlined_into IS NOT NULL AS inlined
FROM walk w
JOIN frames f ON f.id = w.frame
JOIN functions fn ON fn.id = f.function
LEFT JOIN images i ON i.id = fn.image;

-- Counted calls between functions.
CREATE VIEW calls AS
SELECT a.id AS arc, caller.name AS caller, site.file, site.line, callee.name AS callee,
       a.calls, a.recursive
FROM arcs a
JOIN locations l1 ON l1.id = a.caller
JOIN frames site ON site.id = l1.frame
JOIN functions caller ON caller.id = site.function
JOIN locations l2 ON l2.id = a.callee
JOIN frames entry ON entry.id = l2.frame
JOIN functions callee ON callee.id = entry.function;
