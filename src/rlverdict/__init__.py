"""Did a reinforcement-learning run get better, and did it cheat?"""
