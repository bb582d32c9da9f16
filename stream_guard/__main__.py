from stream_guard.cli.main import program

program()
