def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="of the first schedule, and of the kills")
    parser.addoption("--schedules", type=int, help="default: the whole sweep, and at least 10,000")
    parser.addoption("--kills", type=int, default=1000)
