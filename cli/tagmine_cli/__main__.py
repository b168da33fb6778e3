from tagmine_cli.main import app

app(prog_name="tagmine")
