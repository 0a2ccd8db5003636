from data.suite.build import FOLDER, TABLES, draw_rows, files

for table in TABLES:
    for name, content in files(table, draw_rows(table)).items():
        (FOLDER / name).write_text(content, encoding="utf-8", newline="\n")
