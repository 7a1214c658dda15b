from nnclass.parallel import take_over_process


def run() -> None:
    take_over_process()
    from nnclass.cli import main

    main(prog_name="nnclass")


if __name__ == "__main__":
    run()
