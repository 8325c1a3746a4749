"""The main job, which `build` and `demo` share: from traces to verified hardware, its cost and a report."""
