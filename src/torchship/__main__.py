from torchship.cli.main import run

raise SystemExit(run())
