-- Times are nanoseconds since 1970. `file` is the SHA-256 that names a file in the file store.
-- AUTOINCREMENT keeps the id of a deleted row from being used again.

CREATE TABLE training_sets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    description TEXT NOT NULL,
    create_time INTEGER NOT NULL,
    update_time INTEGER NOT NULL
);

CREATE TABLE images (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    set_id INTEGER NOT NULL REFERENCES training_sets ON DELETE CASCADE,
    name TEXT NOT NULL,
    file TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    color INTEGER NOT NULL,
    create_time INTEGER NOT NULL,
    mask_png BLOB
);
CREATE INDEX images_by_set ON images (set_id);
CREATE INDEX images_by_file ON images (file);

CREATE TABLE classes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    set_id INTEGER NOT NULL REFERENCES training_sets ON DELETE CASCADE,
    label TEXT NOT NULL,
    UNIQUE (set_id, label)
);

CREATE TABLE models (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    set_id INTEGER NOT NULL REFERENCES training_sets ON DELETE CASCADE,
    class_id INTEGER NOT NULL REFERENCES classes ON DELETE CASCADE,
    x INTEGER NOT NULL,
    y INTEGER NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    reference_x REAL NOT NULL,
    reference_y REAL NOT NULL,
    advance_x REAL,
    advance_y REAL,
    mask_png BLOB
);
CREATE INDEX models_by_set ON models (set_id);
CREATE INDEX models_by_class ON models (class_id, width, height);

CREATE TABLE instances (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    set_id INTEGER NOT NULL REFERENCES training_sets ON DELETE CASCADE,
    model_id INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    x REAL NOT NULL,
    y REAL NOT NULL,
    angle_deg REAL NOT NULL,
    scale REAL NOT NULL
);
CREATE INDEX instances_by_set ON instances (set_id);
CREATE INDEX instances_by_model ON instances (model_id);
CREATE INDEX instances_by_image ON instances (image_id);

-- Suggestions that were turned down.
CREATE TABLE rejections (
    model_id INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    x REAL NOT NULL,
    y REAL NOT NULL
);
CREATE INDEX rejections_by_model ON rejections (model_id);
CREATE INDEX rejections_by_image ON rejections (image_id);

CREATE TABLE classifiers (
    name TEXT PRIMARY KEY,
    description TEXT NOT NULL,
    create_time INTEGER NOT NULL,
    update_time INTEGER NOT NULL
);

-- Outlives its classifier, so that a name and a number never mean two different versions.
CREATE TABLE version_counters (
    classifier TEXT PRIMARY KEY,
    last_version INTEGER NOT NULL
);

CREATE TABLE versions (
    classifier TEXT NOT NULL REFERENCES classifiers ON DELETE CASCADE,
    version INTEGER NOT NULL,
    file TEXT NOT NULL,
    -- A serialised teachline.v1.ClassifierVersion.
    message BLOB NOT NULL,
    PRIMARY KEY (classifier, version)
);
CREATE INDEX versions_by_file ON versions (file);

-- A classifier's latest row names its active version; rolling back removes rows.
CREATE TABLE activations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    classifier TEXT NOT NULL,
    version INTEGER NOT NULL,
    FOREIGN KEY (classifier, version) REFERENCES versions ON DELETE CASCADE
);
CREATE INDEX activations_by_version ON activations (classifier, version);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    ended INTEGER NOT NULL,
    -- A serialised teachline.v1.LearnJob.
    message BLOB NOT NULL
);

CREATE TABLE pipelines (
    name TEXT PRIMARY KEY,
    -- A serialised teachline.v1.Pipeline.
    message BLOB NOT NULL,
    create_time INTEGER NOT NULL,
    update_time INTEGER NOT NULL,
    -- The pipeline as it is exported, with its pictures.
    file BLOB NOT NULL
);

CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    pipeline TEXT REFERENCES pipelines,
    -- A serialised teachline.v1.Source, with its passwords, in the state that it should be in.
    message BLOB NOT NULL
);

CREATE VIEW used_files AS SELECT file FROM images UNION ALL SELECT file FROM versions;
