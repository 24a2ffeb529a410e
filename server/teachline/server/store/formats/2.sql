-- From format 1 to format 2.

CREATE TABLE meshes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    set_id INTEGER NOT NULL REFERENCES training_sets ON DELETE CASCADE,
    class_id INTEGER NOT NULL REFERENCES classes ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- Vertices in mm and triangles, as safetensors.
    file TEXT NOT NULL,
    size_x REAL NOT NULL,
    size_y REAL NOT NULL,
    size_z REAL NOT NULL,
    triangle_count INTEGER NOT NULL,
    symmetries TEXT NOT NULL,
    -- One on each line.
    notes TEXT NOT NULL,
    create_time INTEGER NOT NULL
);
CREATE INDEX meshes_by_set ON meshes (set_id);
CREATE INDEX meshes_by_class ON meshes (class_id);
CREATE INDEX meshes_by_file ON meshes (file);

CREATE TABLE views (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    mesh_id INTEGER NOT NULL REFERENCES meshes ON DELETE CASCADE,
    rotation_x_deg REAL NOT NULL,
    rotation_y_deg REAL NOT NULL,
    rotation_z_deg REAL NOT NULL,
    latitude_deg REAL NOT NULL,
    longitude_deg REAL NOT NULL,
    roll_deg REAL NOT NULL
);
CREATE INDEX views_by_mesh ON views (mesh_id);

CREATE TABLE evaluations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Its samples, as safetensors.
    file TEXT NOT NULL,
    -- A serialised teachline.v1.Evaluation.
    message BLOB NOT NULL
);
CREATE INDEX evaluations_by_file ON evaluations (file);

DROP VIEW used_files;
CREATE VIEW used_files AS
    SELECT file FROM images
    UNION ALL SELECT file FROM versions
    UNION ALL SELECT file FROM evaluations
    UNION ALL SELECT file FROM meshes;

-- The numbers of a vector label, as JSON.
ALTER TABLE instances ADD COLUMN vector_label TEXT NOT NULL DEFAULT '[]';
