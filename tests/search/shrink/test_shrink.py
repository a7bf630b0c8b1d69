"""What shrinking leaves of a script, with real runs."""


def test_classes_arguments_and_loops_go_and_the_names_and_the_comment_stay(shrink):
    shrunk = shrink('''
        """Trains."""
        import argparse
        import json, os
        from fractions import Fraction

        class Model:
            def __init__(self, size, name="model"):
                self.name = name
                self.scale = Fraction(size)

            def describe(self):
                return json.dumps(self.name)

            def __call__(self, batch):
                # The batch is text here.
                return self.scale.limit_denominator(batch)

        def main():
            parser = argparse.ArgumentParser()
            parser.add_argument("--size", type=int, default=3)
            args = parser.parse_args()
            model = Model(args.size, name=os.name)
            print(model.describe())
            for epoch in range(10):
                with open(os.devnull) as log:
                    loss = model(str(epoch))
                    print(loss, file=log)

        if __name__ == "__main__":
            main()
    ''')
    assert (shrunk.is_confirmed, shrunk.failure.type) == (True, "TypeError")
    assert shrunk.lines_after <= 6
    assert "# The batch is text here.\nloss = scale.limit_denominator(" in shrunk.script, shrunk.script
