from nnclass.parallel import take_over_process
lazy from nnclass.cli import main


def run() -> None:
    take_over_process()
    main(prog_name="nnclass")


if __name__ == "__main__":
    run()
