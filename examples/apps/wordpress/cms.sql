-- A made-up CMS. Load it with: sqlite3 cms.db < cms.sql
-- Times are in UTC. HTML names a post as /post/ID, and an image as /image/ID.
CREATE TABLE authors (id integer PRIMARY KEY, login text, email text, name text, bio text);
CREATE TABLE categories (id integer PRIMARY KEY, parent_id integer REFERENCES categories, name text);
CREATE TABLE tags (id integer PRIMARY KEY, name text);
CREATE TABLE media (id integer PRIMARY KEY, path text, alt text);
CREATE TABLE posts (
  id integer PRIMARY KEY, author_id integer REFERENCES authors, category_id integer REFERENCES categories,
  image_id integer REFERENCES media, published text, slug text, title text, html text
);
CREATE TABLE post_tags (post_id integer REFERENCES posts, tag_id integer REFERENCES tags, PRIMARY KEY (post_id, tag_id));
CREATE TABLE comments (
  id integer PRIMARY KEY, post_id integer REFERENCES posts, parent_id integer REFERENCES comments,
  written text, name text, email text, text text
);

INSERT INTO authors VALUES
  (1, 'editor1', 'editor.one@example.org', 'Editor One', 'Writes about the garden.'),
  (2, 'editor2', 'editor.two@example.org', 'Editor Two', 'Writes about the kitchen.');

INSERT INTO categories VALUES
  (1, NULL, 'Garden'), (2, NULL, 'Kitchen'), (3, 1, 'How to'), (4, 2, 'How to'), (5, 4, 'Jams & pickles');

INSERT INTO tags VALUES (1, 'Tomatoes'), (2, 'tomatoes'), (3, 'Salt & vinegar'), (4, 'Summer');

INSERT INTO media VALUES (1, '2023/red tomato.png', 'A red square'), (2, '2024/jar.png', 'A green square');

INSERT INTO posts VALUES
  (1, 1, 3, 1, '2023-05-02 09:00:00', 'growing-tomatoes', 'Growing tomatoes',
    '<p><img src="/image/1"> Too many? <a href="/post/2">Pickle them</a>.</p>'),
  (2, 2, 5, 2, '2024-08-20 17:30:00', 'pickled-tomatoes', 'Pickled tomatoes',
    '<p>First <a href="/post/1#sowing">grow some</a>, then fill a jar. <img src="/image/2"></p>'),
  (3, 2, 4, NULL, '2024-09-01 08:15:00', 'cleaning-jars', 'Cleaning jars',
    '<p>Boil them before you <a href="/post/2">pickle</a>.</p>');

INSERT INTO post_tags VALUES (1, 1), (1, 4), (2, 2), (2, 3);

INSERT INTO comments VALUES
  (1, 1, NULL, '2023-05-03 10:00:00', 'Reader One', 'reader.one@example.org', 'How much water?'),
  (2, 1, 1, '2023-05-03 11:00:00', 'Reader Two', 'reader.two@example.org', 'A can a day.'),
  (3, 1, 2, '2023-05-03 12:00:00', 'Reader One', 'reader.one@example.org', 'Thanks!'),
  (4, 2, NULL, '2024-08-21 07:45:00', 'Reader One', 'reader.one@example.org', 'Thanks!');
