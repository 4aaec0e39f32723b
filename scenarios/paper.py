"""The paper's link through Python: `python -m oamlink.scenarios.paper`."""

import oamlink

if __name__ == "__main__":
    result = oamlink.run(oamlink.Scenario.load("paper"))
    oamlink.write(result, "results/paper")
    print(result[["loss_db", "crosstalk_db", "sensitivity_dbm", "launch_dbm"]].to_dataframe())
