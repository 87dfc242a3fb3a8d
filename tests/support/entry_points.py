"""Makes the modules in a folder an installed package, once that folder is on the path."""


def declare_entry_points(folder, package, text):
    (info := folder / f"{package}-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(text)
