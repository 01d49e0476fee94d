from headrace.cli import command

command(prog_name="headrace")
