from raytraits.cli import app

app(prog_name="raytraits")
