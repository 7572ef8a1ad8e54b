from bfi_adapt.cli.app import app

app(prog_name="bfi-adapt")
